"""From a crontab's lines to targets and jobs that do what cron did."""

import pwd
import re
import shutil
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import quote

from agentcron.core.base.errors import Refusal
from agentcron.core.jobs.options import RANGES
from agentcron.core.jobs.settings import TIMEOUT_SEC
from agentcron.core.jobs.spec import MAX_PROMPT_BYTES
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.fields import BadExpression
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.vixie import from_vixie
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.wire.templates import names_in
from agentcron.entrypoints.config.target_recipes import variable
from agentcron.entrypoints.config.target_secrets import secrets_in_variables
from agentcron.entrypoints.crontab.lines import Entry, Line, NotKept, read_lines, split_entry
from agentcron.entrypoints.crontab.scripts import program_name, script_for

# Cron's own two folders come first, so that a name finds the program that it found there.
_CRONS_VARIABLES = {
    "SHELL": "/bin/sh",
    "PATH": "/usr/bin:/bin:/usr/local/bin:/usr/sbin:/sbin:/usr/local/sbin",
}
_MAIL_SERVER = "mailtos://USER:PASSWORD@smtp.invalid"
_PATH = re.compile(r"/(home|Users|root|run|tmp|var|etc|usr|opt)/.+")
_NOT_TEXT = re.compile("[\ud800-\udfff]")


@dataclass
class Section:
    """What one line becomes."""

    line: Line
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Remarks that the user should hear without reading the file."""
    why_not_kept: str | None = None
    targets: list[dict[str, Any]] = field(default_factory=list)
    job: dict[str, Any] | None = None


@dataclass
class Converter:
    prefix: str
    timezone: str
    user: str
    """The one whose service will run the jobs."""
    has_users: bool
    now_ms: int
    _names: set[str] = field(default_factory=set)
    _mailboxes: dict[str, str] = field(default_factory=dict)
    _exported: dict[str, str] = field(default_factory=dict)

    def convert(self, crontab: str) -> list[Section]:
        sections = list(map(Section, read_lines(crontab)))
        for section in sections:
            line = section.line
            try:
                if line.sets:
                    section.warnings += _about_variable(line.sets, line.variables[line.sets])
                else:
                    self._add_job(section)
            except (NotKept, Refusal) as problem:
                section.why_not_kept = re.sub(r"^schedule\.\w+", "Its schedule", str(problem))
                section.remarks, section.warnings = [], []
        return sections

    def _add_job(self, section: Section) -> None:
        line, variables = section.line, _CRONS_VARIABLES | section.line.variables
        if _NOT_TEXT.search("".join([line.text, *variables, *variables.values()])):
            raise NotKept("It, or a variable above it, is not UTF-8. Save it with that encoding.")
        entry = split_entry(line.text, has_user=self.has_users)
        schedule = self._schedule(section, entry)
        self._check_user(entry, variables["PATH"])
        if len(entry.stdin.encode()) > MAX_PROMPT_BYTES:
            raise NotKept(f"What follows its % is over {MAX_PROMPT_BYTES} bytes.")
        mailto, shell = variables.get("MAILTO", "").strip(), variables["SHELL"]
        script, remarks = script_for(entry.command, shell, is_mailed=bool(mailto))
        section.remarks += remarks
        settings, by_name = self._environment(section, variables)
        name = self._new_name(program_name(entry.command))
        target = {
            "name": name,
            "command": ["/usr/bin/env", *settings, shell, "-c", script],
            "cwd": variables.get("HOME") or "~",
        }
        job = {"key": name, "schedule": schedule, "target": name}
        if entry.stdin:
            job["prompt"] = entry.stdin
            section.warnings.append(
                r"As in cron, the command ends at %, and the rest is its input. \% is a plain %."
            )
        if "\\\\" in entry.command:
            section.warnings.append(
                r"\\ stays two backslashes, as in cronie. Debian's and BSD's cron make it one."
            )
        if mailto:
            job["on_failure"] = self._mailbox(section, mailto)
        if mailto and "n" not in entry.options:
            job["then"] = job["on_failure"]
        section.targets.append(target | ({"env": by_name} if by_name else {}))
        section.job = job | _as_cron_runs_it(entry, variables)

    def _schedule(self, section: Section, entry: Entry) -> dict[str, str]:
        if entry.times.lower() == "@reboot":
            raise NotKept("@reboot names no time. Leave it in the crontab.")
        zone = section.line.variables.get("CRON_TZ") or self.timezone
        try:
            members, notes = from_vixie(entry.times, entry.command)
        except BadExpression as error:
            raise NotKept(f"Its schedule {error}") from None
        fields: dict[str, Any] = {**members, "timezone": canonical_zone(zone, "CRON_TZ")}
        schedule = parse_schedule(**fields, now_ms=self.now_ms)
        refuse_ambiguous(schedule, "schedule.cron")
        section.remarks.append(describe(schedule))
        section.warnings += notes
        return fields

    def _check_user(self, entry: Entry, path: str) -> None:
        if entry.user not in (None, self.user):
            raise NotKept(
                f"It runs as {entry.user!r}, and these jobs will run as {self.user!r}. Import it "
                "as that user."
            )
        first, *others = entry.command.split()
        is_before_program = entry.user is None and others and not others[0].startswith("-")
        if is_before_program and _is_user(first) and not shutil.which(first, path=path):
            raise NotKept(f"{first!r} is a user. For a crontab that names users, add --system.")

    def _environment(
        self, section: Section, variables: dict[str, str]
    ) -> tuple[list[str], list[str]]:
        """The variables that the file may spell out, and the names of those that it may not."""
        private = {name: text for name, text in variables.items() if _is_private(name, text)}
        for name, text in private.items():
            variable(private, name, "A secret")
            if self._exported.get(name, text) != text:
                raise NotKept(f"{name} has a second value here. Import this line on its own.")
        section.warnings += [
            f"The value of {name} is not in this file. Export it before you run apply."
            for name in private
            if name not in self._exported
        ]
        self._exported |= private
        plain = [name for name in variables if name not in private and name != "LOGNAME"]
        return [f"{name}={variables[name]}" for name in plain], list(private)

    def _mailbox(self, section: Section, mailto: str) -> str:
        if mailto not in self._mailboxes:
            name = self._mailboxes[mailto] = self._new_name("mail")
            addresses = [it for it in re.split(r"[,\s]+", mailto) if re.fullmatch(r".+@.+\..+", it)]
            recipients = quote(",".join(addresses) or "ADDRESS@mail.invalid", safe="@,")
            section.targets.append({"name": name, "notify": f"{_MAIL_SERVER}?to={recipients}"})
            section.warnings.append(
                f"Fill in the target {name}, which stands for MAILTO={mailto}. Until then, no "
                "message gets through. Any Apprise URL will do, or notify_env to name a variable."
            )
        return self._mailboxes[mailto]

    def _new_name(self, stem: str) -> str:
        names = (f"{self.prefix}-{stem}" + (f"-{n}" if n > 1 else "") for n in count(1))
        self._names.add(name := next(it for it in names if it not in self._names))
        return name


def _as_cron_runs_it(entry: Entry, variables: dict[str, str]) -> dict[str, Any]:
    fields = {
        "catchup_policy": "skip",
        "overlap": "skip" if "s" in entry.options else "allow",
        "timeout_sec": TIMEOUT_SEC[-1],
    }
    if re.fullmatch("[0-9]{1,4}", delay_minutes := variables.get("RANDOM_DELAY", "")):
        fields["jitter_sec"] = min(int(delay_minutes) * 60, RANGES["jitter_sec"][-1])
    return fields


def _about_variable(name: str, value: str) -> list[str]:
    if name == "TZ":
        return ["TZ reaches the commands, but only CRON_TZ moves their times."]
    if name == "CRON_TZ" and value:
        return ["The times below are in this zone, as in cronie. Debian's cron ignores CRON_TZ."]
    if name == "LOGNAME":
        return ["As in cron, LOGNAME cannot be set."]
    if name in ("PATH", "HOME", "SHELL") and re.search(r"\$|(^|:)~", value):
        return [f"As in cron, $ and ~ are not expanded in {name}."]
    return []


def _is_private(name: str, value: str) -> bool:
    """Whether the value is a secret, or would be read as a placeholder. A path is no secret."""
    is_secret = any(secrets_in_variables({name: value})) and not _PATH.fullmatch(value)
    return is_secret or bool(names_in(value))


def _is_user(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True
