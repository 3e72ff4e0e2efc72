"""What counts as a change in each kind of source, and what the agent gets."""

import json

import pytest

from agentcron.core.targets.answers import MAX_OUTPUT_BYTES
from agentcron.core.watches.differences import MAX_CHANGE_BYTES
from tests.entrypoints.watches.rig import rss


def atom(*numbers, built="Mon"):
    entries = "".join(
        f'<entry><id>{n}</id><title>Post {n}</title><link href="/posts/{n}"/>'
        f"<updated>{built}</updated><summary>About {n}</summary></entry>"
        for n in numbers
    )
    return f'<?xml version="1.0"?><!-- a > b --><feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'


def json_feed(*numbers, built="Mon"):
    items = [
        {"id": n, "title": f"Post {n}", "url": f"/posts/{n}", "content_html": f"<b>About</b> {n}"}
        for n in numbers
    ]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "at": built, "items": items})


def without_ids(*numbers, built="Mon"):
    return rss(*numbers, built=built).replace("guid>", "other>")


def with_doctype(*numbers, built="Mon"):
    return '<!DOCTYPE rss [<!ENTITY % latin PUBLIC "a" "b.ent">]>\n' + rss(*numbers, built=built)


@pytest.mark.parametrize("feed", [rss, atom, json_feed, without_ids, with_doctype])
def test_a_feed_changes_only_by_an_entry_never_seen_before(watcher, site, feed):
    site.put(feed(2, 1))
    first = watcher.watch(site.url)
    assert (first["check"]["result"], watcher.changes) == ("first", [])
    assert "Entries: 2\n- Post 2" in first["result"]["text"]

    for numbers in ([1, 2], [2], [], [2, 1]):
        site.put(feed(*numbers, built=str(numbers)))
        assert watcher.next_change() is None
    site.put(feed(3, 2))

    entry = {"title": "Post 3", "link": f"{site.url}/posts/3", "summary": "About 3"}
    assert watcher.next_change()["entries"] == [entry]
    assert watcher.next_change() is None
    assert watcher.job("job")["wakeups_saved"] == 5


@pytest.mark.parametrize(
    ("encoding", "word", "declared"),
    [
        ("cp1251", "Привет", "windows-1251"),
        ("shift_jis", "日本語", "Shift_JIS"),
        ("latin-1", "café", "ISO-8859-1"),
        ("utf-16", "café", "UTF-16"),
        ("utf-8-sig", "café", "utf-8"),
    ],
)
def test_each_source_is_read_in_its_own_encoding(watcher, site, encoding, word, declared):
    prolog = f'<?xml version="1.0" encoding="{declared}"?>\r\n'
    site.put((prolog + rss(word)).encode(encoding), path="/feed", content_type="text/xml")
    site.put(f'<html><meta charset="{declared}"><p>{word}'.encode(encoding), path="/page")
    site.put(word.encode(encoding), path="/text", content_type=f"text/plain; charset={declared}")

    for path in ("/feed", "/page", "/text"):
        watcher.wait(1)
        assert word in watcher.watch(site.url + path)["result"]["text"]


def test_too_many_entries_say_so_and_are_not_sent_again(watcher, site):
    site.put(rss())
    watcher.watch(site.url)
    site.put(rss(*range(300), words="word " * 100))

    change = watcher.next_change()

    assert change["truncated"]
    assert change["text"].startswith("300 new entries:\n- Post 0\n")
    assert f"[{300 - len(change['entries'])} more" in change["text"]
    assert len(change["text"]) < MAX_CHANGE_BYTES + 100
    assert watcher.next_change() is None


@pytest.mark.parametrize("select", ["/data", "data", "{price: data.price, name: data.name}"])
def test_json_changes_by_its_selected_value(watcher, site, select):
    site.put('{"at": 1, "data": {"name": "tea", "price": 2}}')
    watcher.watch(site.url, select=select)
    site.put('{"data": {"price": 2.0,\n "name": "t\\u0065a"}, "at": 2}')
    assert watcher.next_change() is None

    site.put('{"data": {"name": "tea", "price": 3}}')
    change = watcher.next_change()

    assert change["value"] == {"name": "tea", "price": 3}
    assert '\n- "price": 2\n+ "price": 3\n' in change["text"]


def test_a_page_changes_by_its_visible_text(watcher, site):
    page = '<!DOCTYPE html><p>{}</p><main class="{}"><script>{}</script>{}</main>'.format
    site.put(page("9:00", "a", 1, "<h1>Tea</h1><p>Out of stock</p>"))
    assert watcher.watch(site.url, select="main")["result"]["text"].endswith("Tea\nOut of stock")
    site.put(page("9:01", "b", 2, "<h1>\n T<b>ea</b></h1><p hidden>x</p><p>Out&nbsp;of\n stock"))
    assert watcher.next_change() is None

    site.put(page("9:02", "c", 3, "<h1>Tea</h1><p>In stock</p>"))

    change = {"kind": "page", "text": " Tea\n-Out of stock\n+In stock", "truncated": False}
    assert watcher.next_change() == change


def test_a_long_text_gives_a_short_diff_or_says_that_it_cannot(watcher, site):
    lines = [f"line {n}" for n in range(20_000)]
    site.put("\n".join(lines))
    watcher.watch(site.url)
    site.put("\r\n".join(lines) + "\r\n")
    assert watcher.next_change() is None

    site.put("\n".join(["start", *lines, "end"]))
    assert watcher.next_change()["text"] == "+start\n+end"
    site.put("\n".join(line.upper() for line in lines))
    assert watcher.next_change()["text"].endswith("too large to send. Read the source itself.]")
    site.put("\n".join(lines * 5))
    assert "too large to compare" in watcher.next_change()["text"]


@pytest.mark.parametrize(
    ("good", "select", "bad", "cause"),
    [
        (rss(1), "", "<html><p>Back soon", "format_changed"),
        (rss(1), "", "", "format_changed"),
        (rss(1), "", "<rss><channel><tit", "invalid_response"),
        ('{"a": 1}', "a", '{"b": 1}', "target_missing"),
        ('{"a": 1}', "/a", '{"b": 1}', "target_missing"),
        ('{"a": 1}', "a", "Back soon", "select_invalid"),
        ('{"a": 1}', "", "", "format_changed"),
        ('{"a": 1}', "", "<html><p>Back soon", "format_changed"),
        ('{"a": 1}', "", "[" * 300 + "]" * 300, "too_deep"),
        ("<html><main>a</main>", "main", "<html><p>Back soon", "target_missing"),
        pytest.param("a", "", "b" * (MAX_OUTPUT_BYTES + 1), "reply_too_large", id="large"),
    ],
)
def test_what_cannot_be_read_is_a_failure_and_no_change(watcher, site, good, select, bad, cause):
    site.put(good)
    watcher.watch(site.url, select=select)

    site.put(bad)
    assert watcher.next_failure() == f"check_{cause}"

    site.put(good)
    assert watcher.next_change() is None
    assert watcher.condition("job")["state"] == "fine"


@pytest.mark.parametrize(
    ("body", "select", "words"),
    [("<html><p>a", "p >", "CSS"), ("[1]", "a b", "JMESPath"), (rss(1), "item", "feed")],
)
def test_a_wrong_selector_is_found_by_the_first_check(watcher, site, body, select, words):
    site.put(body)

    assert words in watcher.watch(site.url, select=select)["check"]["problem"]
