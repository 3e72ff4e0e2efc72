import pytest

from tests.support.service import eventually

pytestmark = pytest.mark.integration

PRESET = """
command.argv = ["echo", '{"text": "Done", "n": 600}']
answer = { format = "json", text = "text", usage = { output_tokens = "n" } }
"""


def test_a_backfill_asks_first_and_stops_at_the_cap(person, tmp_path):
    (tmp_path / "paid.toml").write_text(PRESET)
    person.run("target", "add", "paid", "--preset", "./paid.toml", "--max-tokens-per-day", "1,500")
    adding = ("add", "report", "0 9 1 * *", "--to", "paid")
    assert "reports no cost" in person.run(*adding, "--max-cost-usd-per-day", "$2", status=1)
    for typed in ("", "0", "0,500", "5k"):
        person.run(*adding, "--max-tokens-per-day", typed, status=2)
    person.run(*adding, "--max-tokens-per-day", "1000")

    backfill = ("job", "backfill", "report", "--from", "2020-01-01", "--to", "2020-04-01")
    assert "4 runs, from Wed 1 Jan 2020 09:00 to Wed 1 Apr" in person.run(*backfill, status=1)
    assert "No runs." in person.run("runs")
    person.run(*backfill, "--yes")
    eventually(lambda: "held (max_tokens_per_day)" in person.run("job", "show", "report"))
    shown = person.run("job", "show", "report")
    assert all(it in shown for it in ("1,000 tokens", "room again", "2 of 4 succeeded", "1,200"))
    assert "room again at" in person.run("job", "run", "report", status=1)
    assert "stopped" in person.run("job", "backfill", "report", "--stop")

    edited = person.json("job", "edit", "report", "--max-tokens-per-day", "none")
    assert "max_tokens_per_day" not in edited
    person.run("job", "run", "report")
    eventually(lambda: "room_at" in person.json("target", "show", "paid"))
    assert "room again at" in person.run("target", "test", "paid", status=1)
    assert person.json("runs")["usage"]["total"]["output_tokens"] == 1800
