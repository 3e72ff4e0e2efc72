"""RSS, Atom and JSON Feed. A change is an entry that has never been seen before."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urljoin

import feedparser

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest
from agentcron.core.watches.findings import Snapshot
from agentcron.core.watches.pages import visible_text
from agentcron.core.wire.messages import FeedEntry

MAX_ENTRIES = 10_000
"""In a feed, and remembered of one."""
MAX_WAITING_ENTRIES = 200
"""Of those that wait to be delivered, this many are kept whole and the rest are counted."""
_END = re.compile(r"</(?:\w+:)?(?:rss|feed|rdf|item|entry)\s*>", re.IGNORECASE)
_LONGEST_CHARS = {"title": 300, "link": 2048, "summary": 1000}


class RawEntry(NamedTuple):
    id: str
    title: str
    link: str
    summary_html: str

    @property
    def key(self) -> str:
        # With no id, one link may serve many entries, as on a status page.
        words = [self.id] if self.id else [self.link, self.title or self.summary_html]
        return digest(ascii([" ".join(word.split()) for word in words]))[:14]


def xml_entries(text: str) -> list[RawEntry]:
    feed = feedparser.parse(
        BytesIO(_whole_part(text).encode()),  # Given text, it would open a file of that name.
        response_headers={"content-type": "application/xml; charset=utf-8"},
        resolve_relative_uris=False,
        sanitize_html=False,
    )
    return [
        RawEntry(it.get("id", ""), _title(it), it.get("link", ""), it.get("summary", ""))
        for it in feed.entries
    ]


def json_entries(document: Any) -> list[RawEntry] | None:
    """None unless it is a JSON Feed."""
    if not (isinstance(document, dict) and "jsonfeed.org/" in str(document.get("version"))):
        return None
    if not isinstance(items := document.get("items"), list):
        raise Refusal("invalid_response", "The feed has no list of items.")
    return [
        RawEntry(
            str(item.get("id") or ""),
            str(item.get("title") or ""),
            str(item.get("url") or ""),
            _escaped(item.get("summary") or item.get("content_text"))
            or str(item.get("content_html") or ""),
        )
        for item in items
        if isinstance(item, dict)
    ]


def with_entries(
    found: list[RawEntry], url: str, told: Snapshot | None, latest: Snapshot | None
) -> Snapshot:
    """The latest snapshot with what is new added. With nothing `told` yet, nothing waits."""
    if len(found) > MAX_ENTRIES:
        raise Refusal("reply_too_large", f"The feed has over {MAX_ENTRIES:,} entries.")
    now = {entry.key: entry for entry in found}
    ids, told_ids = (latest.entry_ids if latest else []), set(told.entry_ids if told else now)
    known = set(ids)
    # A check that overlapped the delivered one may not have seen all that it told.
    if told and (unseen := [key for key in told.entry_ids if key not in known]):
        ids = [*unseen, *ids][-MAX_ENTRIES:]
        known |= told_ids
    if new := [key for key in now if key not in known]:
        gone = [key for key in ids if key not in now]
        ids = [*gone, *(key for key in ids if key in now), *new][-MAX_ENTRIES:]
    kept = latest.entries if latest else {}
    waiting = (key for key in ids if key not in told_ids and (key in kept or key in now))
    entries = {
        key: kept.get(key) or shown(now[key], url) for key in islice(waiting, MAX_WAITING_ENTRIES)
    }
    return Snapshot("feed", entry_ids=ids, entries=entries)


def shown(entry: RawEntry, url: str) -> FeedEntry:
    link = entry.link
    with suppress(ValueError):
        link = link and urljoin(url, link)
    texts = {"title": entry.title, "link": link, "summary": visible_text(entry.summary_html)}
    title, link, summary = (_clipped(text, _LONGEST_CHARS[name]) for name, text in texts.items())
    return {"title": title, "link": link, "summary": summary}


def entry_lines(entries: list[FeedEntry]) -> Iterator[str]:
    for entry in entries:
        yield f"- {entry['title'] or '(no title)'}"
        yield from (f"  {text}" for text in (entry["link"], entry["summary"]) if text)


def _whole_part(text: str) -> str:
    """Without an entry that is cut off, which would seem to be a new one."""
    if ends := [found.end() for found in _END.finditer(text)]:
        return text[: ends[-1]].lstrip()
    if text.rstrip().endswith("/>") and not re.search(r"<(item|entry)\b", text):
        return text.lstrip()
    raise Refusal("invalid_response", "The feed is damaged.")


def _title(entry: Mapping[str, Any]) -> str:
    is_html = "html" in entry.get("title_detail", {}).get("type", "")
    return visible_text(entry["title"]) if is_html else str(entry.get("title", ""))


def _escaped(text: object) -> str:
    return str(text or "").replace("&", "&amp;").replace("<", "&lt;")


def _clipped(text: str, most_chars: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most_chars else text[: most_chars - 1] + "…"
