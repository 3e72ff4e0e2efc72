import click

PROBLEMS_SHOWN = 20


def print_report(stores, measure):
    """Prints a Markdown table, and exits. `measure` gives a store's figures and its problems."""
    columns, failed = {}, False
    for store in stores:
        click.echo(f"{store}: running", err=True)
        columns[store], problems = measure(store)
        for problem in problems[:PROBLEMS_SHOWN]:
            click.echo(f"{store}: {problem}", err=True)
        failed |= bool(problems)
    click.echo(f"| Measure | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in columns[store]:
        figures = " | ".join(f"{column[name]:,}" for column in columns.values())
        click.echo(f"| {name} | {figures} |")
    raise SystemExit(failed)
