"""Reading a file's `[[targets]]` and `[[jobs]]`."""

from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.errors import near_miss
from agentcron.core.jobs.caps import read_caps
from agentcron.core.management.keyed import MAX_KEY_LENGTH, check_owned_key
from agentcron.core.schedules.when import zoned_fields
from agentcron.core.targets.declared import check_name, name_for_job
from agentcron.core.targets.recipes import Recipe, check_measurable, check_recipe
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.jobs import FileJob
from agentcron.entrypoints.apply.tables import Table, label, load_table, with_dates_as_text
from agentcron.entrypoints.apply.targets import FileTarget
from agentcron.entrypoints.config.machine import machine_zone_name
from agentcron.entrypoints.config.target_recipes import TargetFields, build_recipe, variable
from agentcron.entrypoints.shapes.schemas.fields import Text
from agentcron.entrypoints.shapes.schemas.owned import PutJob

_BY_VARIABLE = {f"{name}_env": name for name in ("url", "webhook", "notify")}
_TARGET_FIELDS: dict[str, Any] = {
    **dict.fromkeys([*TargetFields.__annotations__, *_BY_VARIABLE], str),
    "body": Any,
    "command": list[str],
    "env": list[str],
    "grant": list[str],
    "headers": dict[str, str],
    "headers_env": dict[str, str],
    "max_cost_usd_per_day": float,
    "max_tokens_per_day": int,
}
_OF_A_COMMAND = ("command", "cwd", "env")
_ADVICE = {"when": "Call it schedule.", "to": "Call it target."}


class _FileJob(PutJob):
    key = Text(MAX_KEY_LENGTH, required=True)

    def advice_on(self, name: str) -> str | None:
        hint = near_miss(name, [*self.load_fields, *_OF_A_COMMAND, "timezone"]).strip()
        return _ADVICE.get(name) or super().advice_on(name) or hint


def read_targets(
    tables: list[Table], environment: Mapping[str, str], folder: Path
) -> list[FileTarget]:
    targets: dict[str, FileTarget] = {}
    for number, table in enumerate(tables, start=1):
        with about(label("target", table.get("name"), number)):
            fields = with_dates_as_text(table)
            if (name := fields.pop("name", "")) == "":
                raise CannotApply("name is required.")
            check_name(name := name.strip() if isinstance(name, str) else name)
            if name in targets:
                raise CannotApply("It is declared twice. Merge the two, or rename one.")
            # Only a body's numbers need their digits, and a recipe takes plain ones.
            fields = {key: float(it) if isinstance(it, float) else it for key, it in fields.items()}
            _check_fields(fields)
            members = fields.pop("grant", [])
            targets[name] = FileTarget(name, _recipe(fields, environment, folder), members)
    return list(targets.values())


def read_jobs(
    tables: list[Table], environment: Mapping[str, str], folder: Path
) -> dict[str, FileJob]:
    jobs: dict[str, FileJob] = {}
    for number, table in enumerate(tables, start=1):
        with about(label("job", table.get("key"), number)):
            key, job = _job(with_dates_as_text(table), environment, folder)
            if jobs.setdefault(key, job) is not job:
                raise CannotApply("It is declared twice. Give each its own key.")
    return jobs


def check_caps(jobs: Mapping[str, FileJob], targets: list[FileTarget]) -> None:
    """Refuse a job's cap that the file's own target cannot measure, before anything is written."""
    recipes = {target.name: target.recipe for target in targets}
    for key, job in jobs.items():
        if recipe := recipes.get(job.fields["target"]):
            with about(f"job {key!r}"):
                check_measurable(read_caps(job.fields), recipe)


def _job(table: Table, environment: Mapping[str, str], folder: Path) -> tuple[str, FileJob]:
    command = {name: table.pop(name) for name in _OF_A_COMMAND if name in table}
    has_target = "target" in table
    if isinstance(when := table.get("schedule"), str):
        table["schedule"] = zoned_fields(when, table.pop("timezone", None), _machine_zone)
    fields = load_table(_FileJob(), {"target": "its own"} | table)
    json_text.check(fields)
    check_owned_key(key := fields.pop("key").strip(), "key")
    if has_target == ("command" in command):
        raise CannotApply('Give either target = "NAME" or command = ["PROGRAM", "ARGUMENT"].')
    if has_target and command:
        raise CannotApply("cwd and env are for a command. A target has its own.")
    if has_target:
        return key, FileJob(fields)
    check_measurable(read_caps(fields), None)  # A plain command reports no usage.
    _check_fields(command)
    if not command["command"]:
        raise CannotApply("command is empty. Give the program, and then its arguments.")
    return key, FileJob(
        fields | {"target": name_for_job(key)}, _recipe(command, environment, folder)
    )


def _machine_zone() -> str:
    if zone := machine_zone_name():
        return zone
    raise CannotApply('Give timezone a name, such as "Europe/Berlin".')


def _check_fields(fields: Table) -> None:
    for name, value in fields.items():
        if name not in _TARGET_FIELDS:
            hint = near_miss(name, _TARGET_FIELDS)
            raise CannotApply(f"{name[:40]!r} is not a field of a target.{hint}")
        try:
            msgspec.convert(value, _TARGET_FIELDS[name])
        except msgspec.ValidationError as problem:
            is_list = _TARGET_FIELDS[name] == list[str]
            advice = ' Write a list, with each word in quotes: ["a", "b"].' if is_list else ""
            raise CannotApply(f"{name}: {problem}.{advice}") from None


def _recipe(fields: Table, environment: Mapping[str, str], folder: Path) -> Recipe:
    """Its paths start from the file's folder, so they mean the same wherever it is applied from."""
    secrets = []

    def secret(name: str, field: str) -> str:
        secrets.append(text := variable(environment, name.strip(), field).strip())
        return text

    for by_variable, name in _BY_VARIABLE.items():
        if by_variable in fields:
            if name in fields:
                raise CannotApply(f"Give {name} or {by_variable}, and not both.")
            fields[name] = secret(fields.pop(by_variable), by_variable)
    for header, name in fields.pop("headers_env", {}).items():
        if header.lower() in map(str.lower, headers := fields.setdefault("headers", {})):
            raise CannotApply(f"The header {header!r} is given twice.")
        headers[header] = secret(name, "headers_env")
    with chdir(folder):
        check_recipe(recipe := build_recipe(environment, **fields))
    recipe.secrets += [text for text in secrets if text not in recipe.secrets]
    return recipe
