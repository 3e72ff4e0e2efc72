"""The options with which a job or a target is given its caps."""

import re
from typing import Any

import click


def _cap(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    from agentcron.core.base.errors import Refusal
    from agentcron.core.jobs.caps import read_caps

    if text is None:
        return None
    if text.strip().lower() == "none":
        return "" if context.command.name == "edit" else None  # There, an empty value clears.
    # An empty value is refused: it is what a shell makes of "$5".
    digits = re.sub(r"(?<=[0-9])[,_](?=[0-9]{3}(?![0-9]))", "", text.strip().removeprefix("$"))
    if not re.fullmatch(r"[0-9]{0,20}\.?[0-9]{1,20}", digits) or re.match(r"\$?0,", text.strip()):
        raise click.BadParameter("Give a plain number, such as 50000 or 2.50, or none for no cap.")
    number = float(digits) if "." in digits else int(digits)
    try:
        read_caps({str(option.name): number})
    except Refusal as refusal:
        raise click.BadParameter(refusal.message) from None
    return number


token_cap_option = click.option(
    "--max-tokens-per-day", metavar="N", callback=_cap, help="A cap for any 24 hours, or none."
)
cost_cap_option = click.option(
    "--max-cost-usd-per-day", metavar="USD", callback=_cap, help="The same, in dollars."
)
