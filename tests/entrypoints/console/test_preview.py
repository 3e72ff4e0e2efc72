import pytest

from tests.support.console import signed_in

WEEKDAYS = {"expression": "30 8 * * MON-FRI", "timezone": "Europe/Berlin"}


def test_a_rule_can_be_followed_across_a_clock_change(world):
    tab = signed_in(world)
    page = tab.post("/preview", WEEKDAYS | {"from": "2027-03-26"})
    assert "From now Fri 26 Mar, 08:30 CET 07:30 UTC" in page.text
    assert "Mon 29 Mar, 08:30 CEST Clocks changed 06:30 UTC" in page.text
    assert "Thu 22 Apr" in page.text and "Fri 23 Apr" not in page.text
    later = tab.get(page.values("a", "href")[-1].removeprefix("/console"))
    assert "From now Fri 23 Apr" in later.text


@pytest.mark.parametrize("day", ["0001-01-01", "1969-12-31", "9999-12-31", "soon", "2027-02-30"])
def test_no_date_is_a_fault(world, day):
    for expression in "@daily", "every 90 minutes", "every other Friday at 9":
        page = signed_in(world).post("/preview", WEEKDAYS | {"from": day, "expression": expression})
        assert page.status == 200 or "The date in From" in page.text


def test_a_long_expression_is_refused_on_its_page(world):
    page = signed_in(world).post("/preview", {"expression": "1," * 2500 + "1 * * * *"})
    assert (page.status, "The expression must have 1 to 200" in page.text) == (400, True)
    assert max(map(len, page.values("input", "value"))) > 5000
