"""The options with which `add` and `job edit` set a job's fields."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from agentcron.entrypoints.cli.caps import cost_cap_option, token_cap_option
from agentcron.entrypoints.cli.times import machine_zone

Command = TypeVar("Command", bound=Callable[..., None])


def _json_object(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    from agentcron.core.base import json_text
    from agentcron.core.base.errors import Refusal

    if text is None:
        return None
    try:
        value = json_text.decode(os.fsencode(text))
    except Refusal as refusal:
        raise click.BadParameter(refusal.message.replace("The body", "It")) from None
    if not isinstance(value, dict):
        raise click.BadParameter("""Give a JSON object, such as '{"task": "report"}'.""")
    return value


def _pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Any:
    if not all("=" in text for text in texts):
        raise click.BadParameter("Write a label as name=value.")
    return dict(text.split("=", 1) for text in texts) or None


def _dates(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return [part for text in texts for part in text.split(",") if part.strip()] if texts else None


def options(*each: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order in which help lists them."""

    def decorate(command: Command) -> Command:
        for option in reversed(each):
            command = option(command)
        return command

    return decorate


label_option = click.option(
    "--label", "labels", metavar="NAME=VALUE", multiple=True, callback=_pairs, help="A label."
)
work_options = options(
    click.option("--to", "target", metavar="TARGET", help="The target to wake."),
    click.option("--prompt", help="What to tell it."),
    click.option("--then", metavar="TARGET", help="Hand each result on to this target."),
    click.option("--on-failure", metavar="TARGET", help="Tell this target of a failure."),
    click.option(
        "--session", type=click.Choice(["fresh", "keep"]), help="keep continues one conversation."
    ),
    click.option(
        "--watch", metavar="SOURCE", help="Wake only when this URL, target, file or folder changes."
    ),
    click.option("--select", help="The part to watch: CSS, a JSON Pointer or JMESPath."),
    click.option("--timeout-sec", type=int, help="How long a run may take.  [default: 1800]"),
    click.option(
        "--timezone", "-z", metavar="ZONE", help="The zone of WHEN.  [default: this machine's]"
    ),
    label_option,
    token_cap_option,
    cost_cap_option,
)
quiet_options = options(
    click.option("--active-hours", metavar="SPAN", help="Run only within these: 09:00-18:00."),
    click.option("--skip-holidays", metavar="PLACE", help="A country or region: US, DE-BY."),
    click.option(
        "--skip-dates",
        metavar="DATES",
        multiple=True,
        callback=_dates,
        help="Days with no run: 2040-05-06,2040-12-24..2041-01-02.",
    ),
)
setting_options = options(
    quiet_options,
    click.option("--payload", metavar="JSON", callback=_json_object, help="Sent with every run."),
    click.option("--starts-at", metavar="TIME", help="No occurrence before this ISO 8601 time."),
    click.option("--ends-at", metavar="TIME", help="No occurrence after this ISO 8601 time."),
    click.option("--max-runs", type=int, help="Complete after this many runs."),
    click.option("--max-runs-per-day", type=int, help="The most runs in any 24 hours."),
    click.option("--jitter-sec", type=int, help="Fire later, by a fixed offset of up to this."),
    click.option("--overlap", metavar="POLICY", help="skip or allow, while a run is under way."),
    click.option(
        "--steerable",
        is_flag=True,
        default=None,
        help="Let a reply set the next run, or stop the job.",
    ),
    click.option("--completion-timeout-sec", type=int, help="How long accepted work may take."),
    click.option("--catchup-policy", metavar="POLICY", help="skip, run_once or run_all."),
    click.option("--catchup-window-sec", type=int, help="How late a run may be made up."),
    click.option("--retry-max-attempts", type=int, help="Attempts of a run, the first included."),
    click.option("--retry-base-sec", type=int, help="The wait before the first retry."),
    click.option("--retry-max-backoff-sec", type=int, help="The longest wait before a retry."),
    click.option("--retry-away-sec", type=int, help="How long to retry a receiver that is down."),
    click.option(
        "--signature-in-body",
        is_flag=True,
        default=None,
        help="Also sign a webhook's trigger inside its body.",
    ),
)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def schedule_of(when: str, timezone: str | None, usual_zone: str | None = None) -> Any:
    """The `schedule` field for what a person typed. `usual_zone` stands in for the machine's."""
    from agentcron.core.schedules.when import zoned_fields

    return zoned_fields(when, timezone, lambda: usual_zone or machine_zone())
