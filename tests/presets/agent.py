"""What the tests of the presets wake, and the marks that say which command runs which."""

import pytest

from tests.presets.real_programs import TOKEN

FIELDS = {
    "openai": {"model": "hermes-agent"},
    "claude": {"model": "claude-sonnet-4-5"},
    "codex": {"model": "mock", "command": ["--skip-git-repo-check"]},
    "gemini": {"model": "gemini-2.5-flash", "command": ["--skip-trust"]},
    "opencode": {"model": "mock/mock"},
}


def program_of(preset):
    """OpenAI's API is tried on Hermes, which is one of the servers that have it."""
    return {"openai": "hermes", "a2a-0.3": "a2a"}.get(preset, preset)


def on(*presets):
    """Runs the test on each real program, and on its recording or, for A2A, for real in CI."""
    cases, real = [], [pytest.mark.agents, pytest.mark.timeout(1800)]
    for preset in presets:
        is_in_ci = program_of(preset) == "a2a"
        marks = [*real, pytest.mark.integration] if is_in_ci else real
        cases.append(pytest.param((preset, True), id=f"{preset}-real", marks=marks))
        if not is_in_ci:
            cases.append(pytest.param((preset, False), id=f"{preset}-recorded"))
    return pytest.mark.parametrize("agent", cases, indirect=True)


class Agent:
    def __init__(self, preset, program, declare, transcript, model, home, cwd):
        self.preset, self.program, self.transcript = preset, program, transcript
        self.model, self.home, self.cwd = model, home, cwd
        """`model` is None if the replies are recorded ones."""
        self._declare = declare
        self.declare()

    def declare(self, token=TOKEN, **changes):
        self._declare(token, **changes)

    def ask(self, prompt, key="job", **fields):
        """The next run of the job with this key, once it has ended."""
        self.program.ensure_job(key, {"interval_sec": 3600}, target="it", prompt=prompt, **fields)
        count = len(self.program.runs(key))
        while len(self.program.runs(key)) == count:
            self.program.wait(600)
        while (run := self.program.last(key))["status"] == "pending":
            self.program.wait(1)
        assert TOKEN not in repr(run)
        return run
