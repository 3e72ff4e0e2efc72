"""Notes what is sent to an agent and what comes back, and plays those replies again."""

import json
import re
import shlex
from pathlib import Path

from agentcron.core.targets import request
from agentcron.core.targets.command import CommandTarget
from agentcron.core.targets.templated import Templated
from tests.presets.installing import CACHE, PACKAGES

RECORDED = Path(__file__).with_name("recorded")
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|dlv_\w+")


class Transcript:
    """What was sent has numbers for the ids that agentcron made up, so that runs compare equal."""

    def __init__(self, monkeypatch):
        self.sent, self.replies, self._own_ids = [], [], []
        call, build, interpret = request.call, CommandTarget.build, Templated.interpret

        def noting_call(*arguments):
            made = call(*arguments)
            path, body = made.url.split("/", 3)[3:], made.message.stamp(0)[1].decode()
            headers = {key: text for key, text in made.headers.items() if key != "User-Agent"}
            self._note_sent({"path": f"/{''.join(path)}", "headers": headers, "body": body})
            return made

        def noting_build(*arguments):
            made = build(*arguments)
            self._note_sent({"arguments": made.argv[1:], "stdin": made.stdin.decode()})
            return made

        def noting_interpret(target, tx, job, reply):
            self.replies.append(
                {"status": reply.status, "exit_code": reply.exit_code}
                | {"body": reply.body.decode(), "stderr": reply.stderr.decode()}
            )
            return interpret(target, tx, job, reply)

        monkeypatch.setattr(request, "call", noting_call)
        monkeypatch.setattr(CommandTarget, "build", noting_build)
        monkeypatch.setattr(Templated, "interpret", noting_interpret)

    def _note_sent(self, sent):
        def numbered(match):
            if match[0] not in self._own_ids:
                if match[0] in json.dumps(self.replies):
                    return match[0]
                self._own_ids.append(match[0])
            return f"<id {self._own_ids.index(match[0])}>"

        self.sent.append(json.loads(_ID.sub(numbered, json.dumps(sent))))

    def save(self, preset, program, test, temporary):
        path = RECORDED / f"{preset}.json"
        tests = json.loads(path.read_text())["tests"] if path.exists() else {}
        pairs = zip(self.sent, self.replies, strict=True)
        tests[test] = [{"sent": sent, "reply": reply} for sent, reply in pairs]
        text = json.dumps({"recorded_from": PACKAGES[program][1], "tests": tests}, indent=1)
        path.write_text(text.replace(str(CACHE), "<cache>").replace(str(temporary), "<tmp>") + "\n")


def recorded(preset, test):
    return json.loads((RECORDED / f"{preset}.json").read_text())["tests"][test]


def write_player(program, replies):
    """Writes a program that gives the next of these replies each time that it is run."""
    folder = program.parent
    for number, reply in enumerate(replies):
        for part in ("body", "stderr", "exit_code"):
            (folder / f"{number}.{part}").write_text(str(reply[part]))
    (folder / "next").write_text("0")
    program.write_text(
        f"#!/bin/sh\ncd {shlex.quote(str(folder))}; n=$(cat next); echo $((n + 1)) > next\n"
        "cat $n.body; cat $n.stderr >&2; exit $(cat $n.exit_code)\n"
    )
    program.chmod(0o755)
