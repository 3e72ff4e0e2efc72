"""Keeps a file of secrets out of Git."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from agentcron.entrypoints.apply.errors import CannotApply

_DRAFT = b"?" * 8
"""How the name of a draft ends, which a killed run may leave behind."""


def keep_out_of_git(path: Path) -> Path | None:
    """Have Git ignore the file and its drafts. Returns the .gitignore, if that had to change.

    A folder that is in no repository gets one too, since `git init` may come later.
    """
    if _git_says_yes(path, "ls-files", "--error-unmatch", f":(literal){path.name}"):
        raise CannotApply(
            f"Git tracks {path}, so its secrets would be committed. Run `git rm --cached "
            f"{shlex.quote(str(path))}`, or name another file with --secrets."
        )
    rules = path.with_name(".gitignore")
    pattern = "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.name)
    line = pattern.encode(errors="surrogateescape")
    try:
        before = rules.read_bytes() if rules.exists() else b""
        if line in before.splitlines() or _git_says_yes(
            path, "check-ignore", "-q", f"./{path.name}"
        ):
            return None
        with rules.open("ab") as file:
            file.write(
                b"\n" * (before[-1:] not in (b"", b"\n")) + b"%s\n%s%s\n" % (line, line, _DRAFT)
            )
    except OSError as problem:
        raise CannotApply(
            f"Cannot list {path.name} in {rules}: {problem.strerror}. Name another file with "
            "--secrets."
        ) from None
    return rules


def _git_says_yes(path: Path, *arguments: str) -> bool:
    if not shutil.which("git"):
        return False
    asked = subprocess.run(
        ["git", *arguments], cwd=path.parent, stdin=subprocess.DEVNULL, capture_output=True
    )
    return asked.returncode == 0
