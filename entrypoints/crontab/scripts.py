"""What can be told from a line's shell command, and what its shell must be given here."""

import re
import shlex
from pathlib import PurePath

from agentcron.core.wire.templates import names_in
from agentcron.entrypoints.crontab.lines import NotKept

_BOURNE_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
_PREPARING = ("cd", ".", "source", "sleep", "export", "umask")
_TESTING = ("[", "[[", "test", "if", "command", "which")
_RUNS_ANOTHER = re.compile(
    r"then|sudo|env|exec|eval|(io)?nice|nohup|time(out)?|flock|chronic|(ba|da|z)?sh|python[\d.]*|php[\d.]*"
    r"|perl|ruby|node"
)
_EXTENSION = re.compile(r"\.(sh|bash|py|php|pl|rb|js)$")


def script_for(command: str, shell: str, *, is_mailed: bool) -> tuple[str, list[str]]:
    """The argument of the shell's -c, and a remark on each way in which it is not `command`."""
    if (len(command) - len(command.rstrip("\\"))) % 2:
        raise NotKept("It ends with a backslash, but cron joins no lines. Write it as one.")
    if PurePath(shell).name not in _BOURNE_SHELLS:
        if names_in(command):
            raise NotKept("Its {{…}} would be read as a placeholder. Put the command in a script.")
        return command, []
    script, remarks = command, []
    if names_in(command):
        script = "eval " + re.sub(r"\{(?=\{)", "{''", shlex.quote(command))
        remarks.append("eval keeps its {{…}} from being read as a placeholder.")
    if is_mailed:
        script = f"exec 2>&1; {script}"
    if _has_condition(command):
        script += "\n[ $? -le 1 ]"
        remarks.append(
            "The last line lets exit code 1 pass, since what stands before && may be a condition, "
            "and a job that keeps failing is disabled."
        )
    return script, remarks


def program_name(command: str) -> str:
    """A guess at what the command is about, in the characters of a target's name."""
    for step in re.split(r"&&|\|\||[;|]", command):
        words = [word.strip("\"'(){}") for word in re.split("[<>#]", step)[0].split()]
        words = list(filter(None, words))
        if not words or words[0] in (*_PREPARING, *_TESTING) or "sleep" in words:
            continue
        for word in words:
            name = _EXTENSION.sub("", word.rpartition("/")[2])
            is_program = "=" not in word and not word.endswith(".lock")
            if is_program and re.match(r"[A-Za-z]", name) and not _RUNS_ANOTHER.fullmatch(name):
                return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return "job"


def _has_condition(command: str) -> bool:
    steps = [re.split("[;|]", step)[-1].split() for step in command.split("&&")[:-1]]
    return any(words and words[0].lstrip("(") not in _PREPARING for words in steps)
