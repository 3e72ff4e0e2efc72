import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.core.base.errors import Refusal
from agentcron.core.wire.urls import Url, parse_url


@pytest.mark.parametrize(
    ("url", "origin", "path"),
    [
        ("https://example.com", "https://example.com", "/"),
        (" HTTPS://Example.COM:443/Hook \n", "https://example.com", "/Hook"),
        ("http://my_agent:8080/a?b=c/d#part", "http://my_agent:8080", "/a?b=c/d"),
        ("http://example.com:443?a=@b", "http://example.com:443", "/?a=@b"),
        ("https://example.com.:/", "https://example.com.", "/"),
        ("https://a_b.Bücher.example/é x", "https://a_b.xn--bcher-kva.example", "/%C3%A9%20x"),
        ("https://faß.example/%2f%zz%", "https://xn--fa-hia.example", "/%2f%25zz%25"),
        ("https://[2001:DB8:0::1]:8443//a/../b", "https://[2001:db8::1]:8443", "//a/../b"),
        ("https://\uff11\uff10\u30020.0.1/", "https://10.0.0.1", "/"),
        ("https://1.2.3.example#@other", "https://1.2.3.example", "/"),
    ],
)
def test_accepts_urls_as_people_write_them(url, origin, path):
    target = parse_url(url)
    assert (target.origin, target.path) == (origin, path)


def test_the_host_has_no_brackets_and_the_authority_has():
    target = parse_url("https://[::1]/a")
    assert target == Url("https", "::1", 443, "/a")
    assert target.authority == "[::1]"


REFUSED = {
    "invalid_scheme": ["", "example.com", "//a", "ftp://a", "https:/a", "http\u017f://a"],
    "userinfo": ["https://user:secret@a", "https://@a"],
    "invalid_character": ["https://a\\@b", "https://a/\r\nX: y", "https://a\0", "https://a/\ud800"],
    "invalid_port": [f"https://a:{port}" for port in ("0", "65536", "-1", "secret", "\u0668")],
    "too_long": ["https://a/" + "x" * 2048],
    "invalid_host": [
        f"https://{host}"
        for host in (
            *("", ".", "a..b", "a b", "%61", "x" * 64, "a." * 128, "a\uff0fb", "\u2603.example"),
            *("0177.0.0.1", "0x7f.0.0.1", "127.1", "2130706433", "0X7F000001", "1.2.3.256"),
            *("127.0.0.1.", "::1", "[::1", "[::1]x", "[fe80::1%25eth0]", "[1.2.3.4]"),
        )
    ],
}


@pytest.mark.parametrize(
    ("reason", "url"),
    [(reason, url) for reason, urls in REFUSED.items() for url in urls],
    ids=ascii,
)
def test_refuses_with_the_cause_and_quotes_no_secret(reason, url):
    with pytest.raises(Refusal) as refused:
        parse_url(f"{url}/secret")
    assert refused.value.code == "webhook_url_refused"
    assert refused.value.details == {"field": "webhook_url", "reason": reason}
    assert "secret" not in refused.value.message


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("a1.:[]@%é_", max_size=6) | st.text(max_size=4), st.text())
def test_any_text_is_refused_or_is_safe_on_the_wire_and_stable(host, path):
    try:
        target = parse_url(f"https://{host}/{path}")
    except Refusal:
        return
    assert re.fullmatch(r"[!-~]+", target.origin + target.path)
    assert parse_url(target.origin + target.path) == target
