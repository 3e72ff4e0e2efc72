"""Finds out what a reply is (a feed, JSON, a page, a folder or text), and how it has changed."""

import re
from typing import Any

import msgspec
from w3lib.encoding import html_to_unicode

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.answers import MAX_OUTPUT_BYTES, read_answer, without_secrets
from agentcron.core.targets.recipes import Recipe
from agentcron.core.watches import feeds, json_values, listings
from agentcron.core.watches.differences import describe
from agentcron.core.watches.findings import Finding, Snapshot
from agentcron.core.watches.pages import visible_text
from agentcron.core.wire.messages import Change

MAX_KEPT_BYTES = 512 * 1024
_SHOWN_CHARS = 400
_PROLOG = r"<!--.*?-->|<!DOCTYPE[^>\[]*+\[.*?\]\s*+>|<[?!][^>]*+>"
_FIRST_ELEMENT = re.compile(rf"\s*+(?:(?:{_PROLOG})\s*+)*+<(?:\w+:)?(\w+)", re.DOTALL)
_NOT_JSON = object()
_NAMES = {"feed": "a feed", "json": "JSON", "page": "a page", "text": "text", "files": "a folder"}


def find(
    reply: Reply, *, select: str, url: str, recipe: Recipe, told_json: str, latest_json: str
) -> Finding:
    """Compare the reply with what the agent was last told, if it has been told anything."""
    if reply.exit_code:
        printed = (reply.stderr or reply.body).decode(errors="replace")
        problem = "command_failed", f"The command exited with {reply.exit_code}."
        return Finding(problem=problem, remarks=without_secrets(printed, recipe))
    if not reply.is_whole:
        if len(reply.body) > MAX_OUTPUT_BYTES - _SHOWN_CHARS:
            raise Refusal("reply_too_large", f"It is over {MAX_OUTPUT_BYTES // 2**20} MiB.")
        raise Refusal("invalid_response", "The reply was cut short, damaged, or ran out of time.")
    media_type = reply.headers.get("content-type", "").lower()
    if recipe.answer.format == "text":
        text = without_secrets(html_to_unicode(media_type, reply.body)[1], recipe)
    else:
        text, media_type = _answer_of(recipe, reply), ""
    told, latest = (
        msgspec.json.decode(it, type=Snapshot) if it else None for it in (told_json, latest_json)
    )
    document = _document(text, media_type)
    entries = _entries(text, document, select)
    if entries is not None:
        now = feeds.with_entries(entries, url, told, latest)
        identity, sample = " ".join(sorted(now.entry_ids)), _feed_sample(entries, url)
    else:
        now, identity, document = _selected(text, media_type, document, select)
        sample = _sample(now)
        if now.kind != "files" and len((now.text or "").encode()) > MAX_KEPT_BYTES:
            now.text = None
    if told:
        _require_same_kind(told, now, is_printed=reply.exit_code is not None)
    return Finding(
        identity=digest(identity),
        size_bytes=len(reply.body),
        snapshot_json=msgspec.json.encode(now).decode(),
        change_json=msgspec.json.encode(_change(told, now, document)).decode() if told else None,
        remarks="" if told else sample,
    )


def _answer_of(recipe: Recipe, reply: Reply) -> str:
    understood = read_answer(recipe, reply)
    if understood.error or understood.task_id:
        raise Refusal(
            understood.error or "unexpected_answer", "`agentcron target test` shows its answer."
        )
    return understood.answer.text


def _document(text: str, media_type: str) -> Any:
    try:
        return json_values.parse(text) if text.lstrip()[:1] in ("{", "[") else _NOT_JSON
    except Refusal as refusal:
        if refusal.code != "not_json" or re.search(r"[/+]json\b", media_type):
            raise
        return _NOT_JSON


def _entries(text: str, document: Any, select: str) -> list[feeds.RawEntry] | None:
    if _root_of(text) not in ("rss", "feed", "rdf"):
        return None if select else feeds.json_entries(document)
    if select:
        raise Refusal("select_invalid", "It is a feed, which takes no select.")
    return feeds.xml_entries(text)


def _selected(text: str, media_type: str, document: Any, select: str) -> tuple[Snapshot, str, Any]:
    """The snapshot, its identity, and for JSON the value."""
    if document is not _NOT_JSON:
        value = json_values.select(document, select)
        canonical = json_values.canonical(value)
        fits = len(canonical) <= MAX_KEPT_BYTES
        lines = msgspec.json.format(canonical, indent=1) if fits else canonical
        return Snapshot("json", lines), canonical, value
    is_html = re.match(r"\s*<!doctype html", text, re.IGNORECASE) or _root_of(text) == "html"
    if is_html or "html" in media_type or (select and _root_of(text)):
        visible = visible_text(text, select)
        return Snapshot("page", visible), " ".join(visible.split()), _NOT_JSON
    if select:
        raise Refusal("select_invalid", "It is neither JSON nor a page, so select cannot apply.")
    text = "\n".join(text.splitlines())
    return Snapshot("files" if text.startswith(listings.MARK) else "text", text), text, _NOT_JSON


def _root_of(text: str) -> str:
    found = _FIRST_ELEMENT.match(text)
    return found[1].lower() if found else ""


def _require_same_kind(told: Snapshot, now: Snapshot, *, is_printed: bool) -> None:
    """An error page with a 200 is no change. A command fails by its exit code, and may vary."""
    kinds = {told.kind, now.kind}
    if len(kinds) > 1 and ("feed" in kinds or not is_printed):
        raise Refusal(
            "format_changed",
            f"It was {_NAMES[told.kind]}, and is now {_NAMES[now.kind]}. If that is meant, remove "
            "the watch and set it again.",
        )


def _change(told: Snapshot, now: Snapshot, value: Any) -> Change:
    change = describe(told, now)
    if now.kind == "json":
        if json_values.can_send(value) and json_text.has_canonical_form(value):
            change["value"] = value
            change["text"] += f"\n\nThe value is now: {json_values.canonical(value)}"
        else:
            change["text"] += "\n[The whole value is too large to send.]"
            change["truncated"] = True
    return change


def _feed_sample(entries: list[feeds.RawEntry], url: str) -> str:
    titles = [f"- {feeds.shown(entry, url)['title']}" for entry in entries[:3]]
    return "\n".join([f"It is a feed. Entries: {len(entries):,}", *titles])


def _sample(snapshot: Snapshot) -> str:
    text = snapshot.text or ""
    if snapshot.kind == "files":
        return f"Files: {len(listings.files_in(text)):,}"
    more = "…" * (len(text) > _SHOWN_CHARS)
    return f"It is {_NAMES[snapshot.kind]}:\n{text[:_SHOWN_CHARS]}{more}"
