"""What a file made, which is all that its `--prune` may remove.

The service keeps a mark for each thing: the file, and the thing's fingerprint as the file left it.
A mark is written before its thing, with no fingerprint, so a run that is killed loses none.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from agentcron.entrypoints.apply.fingerprints import UNKNOWN, declared_subjects, fingerprints
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.steps import Subject
from agentcron.entrypoints.apply.targets import Store
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import ApiError, NoAnswer
from agentcron.entrypoints.client.marks import read_marks, write_marks

_BEING_WRITTEN = ""


class Mark(NamedTuple):
    file: str
    fingerprint: str


class Ownership:
    def __init__(
        self,
        client: Client,
        store: Store,
        declared: Declared,
        host: str,
        *,
        prune: bool,
        adopt: bool,
    ) -> None:
        """`host` tells apart files at one path on several machines."""
        self._client, self._store, self._prune = client, store, prune
        self._file_of_agents = declared.id or declared.path
        self._file_of_others = declared.id or ":".join(filter(None, [host, declared.path]))
        self._marks = {
            tuple(json.loads(it["subject"])): Mark(it["file"], it["fingerprint"])
            for it in read_marks(client)
        }
        wanted, agents = set(declared_subjects(declared)), {it.subject for it in declared.agents}
        self._left_out = {
            subject
            for subject in self._marks.keys() - wanted
            if self._is_marked(subject) and (subject[0] != "agent" or subject[:3] in agents)
        }
        self._before = fingerprints(client, store, wanted | self._left_out)
        self._claimed = {subject for subject in wanted if adopt or self._may_claim(subject)}

    def left_out(self, kind: str) -> list[str]:
        """The names of the jobs or targets that it made, and no longer declares."""
        return sorted(it[1] for it in self._left_out & self._before.keys() if it[0] == kind)

    def is_foreign(self, *subject: str) -> bool:
        """Whether something that the file declares was made elsewhere."""
        return subject not in self._claimed

    def why_kept(self, *subject: str) -> str | None:
        """Why something that the file leaves out stays. None if it is to be removed."""
        if subject not in self._left_out:
            return "not made by this file, so it stays."
        if self._before.get(subject) == UNKNOWN:
            return "not in the file. --prune removes it only on the service's machine."
        if not self._is_as_left(subject, self._before):
            return "changed elsewhere since this file made it, so it stays."
        return None if self._prune else "not in the file. --prune removes it."

    @contextmanager
    def writing(self, *, has_changes: bool) -> Iterator[None]:
        """Keep the marks true of what is written inside."""
        if not has_changes:
            self._settle(self._before)
            yield
            return
        self._write({it: Mark(self._file(it), _BEING_WRITTEN) for it in self._claimed})
        try:
            yield
        except Exception:
            with suppress(ApiError, NoAnswer):
                self._settle(self._now())
            raise
        self._settle(self._now())

    def _may_claim(self, subject: Subject) -> bool:
        # Release 1 kept no marks, and its files must still prune their agents.
        is_unmarked_part = subject[0] == "agent" and subject not in self._marks
        return subject not in self._before or self._is_marked(subject) or is_unmarked_part

    def _now(self) -> dict[Subject, str]:
        return fingerprints(self._client, self._store, self._claimed | self._left_out)

    def _settle(self, now: Mapping[Subject, str]) -> None:
        marks: dict[Subject, Mark | None] = {
            subject: Mark(self._file(subject), now[subject]) if subject in now else None
            for subject in self._claimed
        }
        for subject in self._left_out:
            if not (now.get(subject) == UNKNOWN or self._is_as_left(subject, now)):
                marks[subject] = None
        self._write(marks)

    def _write(self, marks: Mapping[Subject, Mark | None]) -> None:
        changed = {it: mark for it, mark in marks.items() if self._marks.get(it) != mark}
        write_marks(
            self._client,
            [
                {"subject": json.dumps(it, ensure_ascii=False)}
                | (mark._asdict() if mark else {"file": None})
                for it, mark in sorted(changed.items())
            ],
        )
        self._marks = {it: mark for it, mark in (self._marks | changed).items() if mark}

    def _is_as_left(self, subject: Subject, now: Mapping[Subject, str]) -> bool:
        return subject in now and self._marks[subject].fingerprint in (now[subject], _BEING_WRITTEN)

    def _is_marked(self, subject: Subject) -> bool:
        return subject in self._marks and self._marks[subject].file == self._file(subject)

    def _file(self, subject: Subject) -> str:
        """Two files at one path that declare the same agent are copies, wherever they are."""
        return self._file_of_agents if subject[0] == "agent" else self._file_of_others
