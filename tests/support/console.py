"""The console over WSGI, as a browser with no script would use it."""

import re
from html.parser import HTMLParser
from urllib.parse import urlencode, urlsplit

from agentcron.core.console import sessions

BOUNDARY = "a-boundary-for-tests"


class Document(HTMLParser):
    """A response, with its `text` as a reader sees it, and its `tags` as (name, attributes)."""

    def __init__(self, result):
        super().__init__()
        self.status, self.headers, self.html = result.status_code, result.headers, result.text
        self.cookies, self.location = result.cookies, result.headers.get("Location")
        self.tags, self._texts = [], []
        self.feed(self.html)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag not in ("a", "code", "strong", "time"):
            self._texts.append(" ")

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, tag, attribute):
        return [found[attribute] for name, found in self.tags if name == tag and attribute in found]


class Tab:
    """Keeps cookies. Paths leave out /console, and redirects are followed unless told not to."""

    def __init__(self, world):
        self.world, self.cookies = world, {}

    def get(self, path, follow=True, **query):
        return self.request("GET", path + (f"?{urlencode(query)}" if query else ""), follow=follow)

    def post(self, path, fields=(), *, files=None, follow=True, headers=None):
        """With the CSRF token, unless `fields` has its own. `files` are bytes, by field."""
        fields = {"csrf": self.csrf_token(), **dict(fields)}
        if files is None:
            body, kind = urlencode(fields, doseq=True), "application/x-www-form-urlencoded"
        else:
            body, kind = _multipart(fields, files), f"multipart/form-data; boundary={BOUNDARY}"
        return self.request("POST", path, body, {"Content-Type": kind, **(headers or {})}, follow)

    def request(self, method, path, body=None, headers=None, follow=True):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        path, _, query = path.partition("#")[0].partition("?")
        result = self.world.client.simulate_request(
            method,
            f"/console{path}",
            query_string=query,
            body=body,
            headers={"Cookie": cookie, **(headers or {})},
        )
        self.cookies |= {name: cookie.value for name, cookie in result.cookies.items()}
        page = Document(result)
        if follow and page.location:
            return self.request("GET", page.location.removeprefix("/console"))
        return page

    def csrf_token(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/sign-in").html)[1]


def login_link(engine, member=None):
    """The operator's, if there is no member."""
    return engine.transact(lambda tx: sessions.issue_link(tx, member)).url


def link_path(url):
    return f"/sign-in?{urlsplit(url).query}"


def signed_in(world, member=None, token=None):
    """A tab of the operator's, unless a member or a management token is given."""
    tab = Tab(world)
    answer = tab.post(
        "/sign-in", {"token": token or login_link(world.engine, member)}, follow=False
    )
    assert answer.status == 303, answer.text
    return tab


def _multipart(fields, files):
    parts = [
        (f'name="{name}"', value.encode())
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    parts += [(f'name="{name}"; filename="upload"', content) for name, content in files.items()]
    head = "--{}\r\nContent-Disposition: form-data; {}\r\n\r\n"
    body = b"".join(head.format(BOUNDARY, name).encode() + data + b"\r\n" for name, data in parts)
    return body + f"--{BOUNDARY}--\r\n".encode()
