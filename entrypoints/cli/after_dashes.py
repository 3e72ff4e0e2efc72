"""For the commands that end with another program's command line."""

import click


class CommandAfterDashes(click.Command):
    """Takes its `command` only from after `--`.

    Or else the unquoted `daily at 9 -- claude` would run the program `at` every midnight.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        after_dashes = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        command: list[str] = list(ctx.params.get("command") or ())
        if len(command) > len(after_dashes) and not ctx.resilient_parsing:
            ctx.fail(
                f"{command[0]!r} is one word too many. Put a value that has spaces in quotes, "
                "and -- before a command."
            )
        return rest
