"""Says what has changed between two snapshots, in few enough words for a prompt."""

import difflib
from itertools import islice, takewhile

from agentcron.core.watches.feeds import entry_lines
from agentcron.core.watches.findings import Snapshot
from agentcron.core.watches.listings import changed_files
from agentcron.core.wire.messages import Change, FeedEntry

MAX_CHANGE_BYTES = 16 * 1024
_CONTEXT_LINES = 2
_MAX_COMPARED_LINES = 1000
"""difflib's cost grows faster than its input."""
_LONG_LINE_CHARS = 2000


def describe(told: Snapshot, now: Snapshot) -> Change:
    if now.kind == "feed":
        return _new_entries(told, now)
    if told.text is None or now.text is None:
        text = "It has changed, but is too large to compare. Read the source itself."
        return {"kind": now.kind, "text": text, "truncated": True}
    if told.kind == now.kind == "files":
        lines, is_whole = changed_files(told.text, now.text), True
    else:
        lines, is_whole = _diff(told.text.splitlines(), now.text.splitlines())
    whole = "\n".join(lines)
    text = whole.encode()[:MAX_CHANGE_BYTES].decode(errors="ignore")
    if is_cut := text != whole or not is_whole:
        text += "\n[The rest is too large to send. Read the source itself.]"
    return {"kind": now.kind, "text": text, "truncated": is_cut}


def _new_entries(told: Snapshot, now: Snapshot) -> Change:
    """Summaries go first if there is no room, and then entries."""
    count, entries = len(set(now.entry_ids) - set(told.entry_ids)), list(now.entries.values())
    if has_no_summaries := _size_bytes(entries) > MAX_CHANGE_BYTES:
        entries = [{**entry, "summary": ""} for entry in entries]
    while _size_bytes(entries) > MAX_CHANGE_BYTES:
        entries.pop()
    lines = [f"{count:,} new {'entry' if count == 1 else 'entries'}:", *entry_lines(entries)]
    if count > len(entries):
        lines.append(f"[{count - len(entries):,} more are too many to send. Read the feed itself.]")
    elif has_no_summaries:
        lines.append("[Their summaries are too large to send.]")
    is_cut = has_no_summaries or count > len(entries)
    return {"kind": "feed", "text": "\n".join(lines), "truncated": is_cut, "entries": entries}


def _size_bytes(entries: list[FeedEntry]) -> int:
    return len("\n".join(entry_lines(entries)).encode())


def _diff(old: list[str], new: list[str]) -> tuple[list[str], bool]:
    """A unified diff, and whether it covers everything."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(0, start - _CONTEXT_LINES), max(0, end - _CONTEXT_LINES)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        before, after = set(old), set(new)
        lines = [f"+{line}" for line in new if line not in before]
        lines += [f"-{line}" for line in old if line not in after]
        return lines or ["Its lines have moved."], bool(lines)
    diff = islice(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""), 3, None)
    lines = ["…" if line.startswith("@@") else line for line in diff]
    # A long line that has not changed must not take the room of those that have.
    return [it[:_LONG_LINE_CHARS] if it.startswith(" ") else it for it in lines], True


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))
