"""Creating, editing and deleting an owned job."""

import html
import re

import pytest

from agentcron.core.access.operator import operator_key
from agentcron.core.management.declaring_targets import declare_for_job
from agentcron.entrypoints.config.target_recipes import build_recipe
from tests.support.console import login_link, signed_in
from tests.support.owners import Owner, OwnerWorld, declare
from tests.support.world import DAY

NEW = {"name": "news", "when": "weekdays at 9:00", "timezone": "Europe/Berlin", "target": "hook"}
FEED = "https://example.com/feed.xml"


@pytest.fixture
def world():
    return OwnerWorld()


@pytest.fixture
def tab(world):
    return signed_in(world, world.member)


def filled(page):
    """The job's form, as a browser would send it back."""
    fields, select = {}, None
    for tag, found in page.tags:
        if tag == "input":
            fields[found["name"]] = re.sub("[\r\n]", "", found["value"])
        elif tag == "select":
            select = found["name"]
        elif tag == "option" and select and ("selected" in found or select not in fields):
            fields[select] = found["value"]
    prompt = html.unescape(re.search(r"<textarea.*?>(.*)</textarea>", page.html, re.DOTALL)[1])
    return fields | {"prompt": re.sub("\r?\n", "\r\n", prompt)}


def job_of(world, key="news"):
    return world.ada.call("GET", f"/v1/jobs/by-key/{key}").json


def edit_path(world, *more, **fields):
    return world.ada.job("news", *more, **fields).removeprefix("/v1") + "/edit"


def test_the_form_makes_the_job_that_the_api_would(world, tab):
    declare(world, "phone", world.member.id)
    more = {"then": "phone", "on_failure": "phone"}
    typed = {"prompt": "One\r\nTwo", "watch": f" {FEED}", "select": "h1"}
    assert "The job is created" in tab.post("/jobs/new", NEW | typed | more).text
    made = job_of(world)
    schedule = {"phrase": NEW["when"], "timezone": NEW["timezone"]}
    watch = {"url": FEED, "select": "h1"}
    assert world.ada.put("news", schedule, prompt="One\nTwo", watch=watch, **more).json == made


def test_the_operator_makes_a_job_that_their_commands_find(world):
    signed_in(world).post("/jobs/new", NEW)
    assert Owner(world, world.engine.transact(operator_key)).keys() == ["news"]


@pytest.mark.parametrize(
    "when", ["weekdays at 9", "0 9 * * MON-FRI", "FREQ=WEEKLY;BYDAY=MO;BYHOUR=9"]
)
def test_the_next_times_are_shown_and_nothing_is_saved(world, tab, when):
    page = tab.post("/jobs/new", NEW | {"when": when, "preview": "1"})
    assert "Mon 4 Jan, 09:00 CET 08:00 UTC" in page.text
    assert (filled(page)["when"], world.ada.keys()) == (when, [])


@pytest.mark.parametrize(
    ("field", "text", "said"),
    [
        ("name", "", "Name is required"),
        ("name", "n" * 201, "Name must be 1 to 200"),
        ("name", "taken", "Name is taken"),
        ("when", "* * *", "Schedule needs 5 fields"),
        ("when", "@every 5m", "write a phrase"),
        ("when", "@reboot", "write a phrase"),
        ("when", "CRON_TZ=Asia/Tokyo 0 9 * * *", "Give the time zone separately"),
        ("when", "x" * 5000, "Schedule must have 1 to 200"),
        ("timezone", "Berlin", "Did you mean 'Europe/Berlin'"),
        ("target", "secret", "Target: There is no target"),
        ("then", "secret", "Target for results: There is no target"),
        ("prompt", "é" * 20_000, "Prompt is over"),
        ("watch", "example.com/feed", "Source to watch must start with https://"),
        ("watch", "hook", "Source to watch: Only a command"),
        ("select", "h1", "Part to watch needs a source"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_field_and_keeps_what_was_typed(world, tab, field, text, said):
    declare(world, "secret")
    world.ada.job("taken")
    taken, typed = job_of(world, "taken"), NEW | {"prompt": "<b>One\r\nTwo", field: text}
    page = tab.post("/jobs/new", typed)
    assert page.status in (400, 409) and said in page.text, page.text[:400]
    assert not re.search(r"schedule\.[a-z]|watch\.[a-z]|interval_sec|\bkey\b", page.text)
    assert [found["name"] for _, found in page.tags if "aria-invalid" in found] == [field]
    assert filled(page).items() >= typed.items()
    assert (world.ada.keys(), job_of(world, "taken")) == (["taken"], taken)


@pytest.mark.parametrize(
    "schedule",
    [
        {"delay_sec": 30 * 86_400},
        {"interval_sec": 1_000_001},
        {"phrase": "in 20 days"},
        {"phrase": "every other Friday at 9", "timezone": "Asia/Tokyo"},
        {"rrule": "DTSTART:20270108T090000Z\nRRULE:FREQ=WEEKLY;INTERVAL=2"},
    ],
)
def test_an_edit_changes_only_what_was_changed(world, schedule):
    unshown = {"labels": {"a": "b"}, "payload": {"c": 1}, "timeout_sec": 7, "name": "The news"}
    path = edit_path(world, schedule, prompt=" One\r\nTwo\n", **unshown)
    world.run(8 * DAY)
    tab = signed_in(world, world.member)
    before = job_of(world)
    page = tab.post(path, filled(tab.get(path)) | {"on_failure": "hook"})
    assert "Your changes are saved" in page.text
    after = job_of(world)
    assert after == before | {"on_failure": "hook", "updated_at": after["updated_at"]}


def test_a_timer_shows_its_date_and_can_be_put_off_by_the_same_words(world):
    path = edit_path(world, {"phrase": "in 20 days", "timezone": "UTC"})
    first = job_of(world)["next_run_at"]
    world.run(8 * DAY)
    tab = signed_in(world, world.member)
    form = filled(tab.get(path))
    assert form["when"].startswith(first[:16].replace("T", " "))
    tab.post(path, form | {"when": "in 20 days"})
    assert job_of(world)["next_run_at"] > first


def test_an_edit_can_change_and_clear_each_field(world, tab):
    declare(world, "other", world.member.id)
    path = edit_path(world, prompt="Old", then="hook", watch={"url": FEED})
    form = filled(tab.get(path)) | {"when": "daily at 7", "timezone": "Asia/Tokyo"}
    assert "07:00 JST" in tab.post(path, form | {"preview": "1"}).text
    assert "phrase" not in job_of(world)["schedule"]
    tab.post(path, form | {"target": "other", "prompt": "", "then": "", "watch": ""})
    job = job_of(world)
    assert (job["target"], job["schedule"]["timezone"]) == ("other", "Asia/Tokyo")
    assert not any(map(job.get, ("prompt", "then", "watch")))


def test_a_newer_edit_is_never_overwritten_unasked(world, tab):
    path = edit_path(world, prompt="Old")
    form = filled(tab.get(path)) | {"prompt": "Mine"}
    world.ada.put("news", prompt="Theirs", then="hook")
    page = tab.post(path, filled(tab.post(path, form | {"preview": "1"})))
    assert "Prompt was changed by someone else" in page.text and "now: Theirs" in page.text
    assert job_of(world)["prompt"] == "Theirs"
    tab.post(path, filled(page))
    assert (job_of(world)["prompt"], job_of(world)["then"]) == ("Mine", "hook")


def test_deleting_asks_first_and_says_what_goes(world):
    declare_for_job(world.engine, "news", build_recipe({}, command=["true"]))
    operator, tab = Owner(world, world.engine.transact(operator_key)), signed_in(world)
    path = operator.job("news", target="job:news").removeprefix("/v1")
    assert filled(tab.get(f"{path}/edit"))["target"] == "job:news"
    assert "job:news goes with it" in tab.get(f"{path}/delete").text
    assert operator.keys() == ["news"]
    assert "news is deleted" in tab.post(f"{path}/delete").text and operator.keys() == []
    assert tab.get(f"{path}/edit").status == 404
    assert "job:news" not in tab.get("/targets").text


def test_only_its_owner_or_the_operator_changes_a_job(world, tab):
    registered = world.job()
    world.ada.adopt(registered.token, key="news")
    path, organization = f"/jobs/{registered.id}", world.authority.organization()
    assert "Edit Delete" in re.sub("Edit ?", "Edit ", signed_in(world).get(path).text)
    stranger = signed_in(world, world.authority.member(name="eve"))
    world.authority.change(world.member, roles={organization.id: "viewer"})
    before = job_of(world)
    for other, status in (
        (stranger, 404),
        (tab, 403),
        (signed_in(world, token=registered.token), 403),
    ):
        for address in f"{path}/edit", f"{path}/delete":
            assert {other.get(address).status, other.post(address, NEW).status} == {status}
        assert "/edit" not in other.get(path).html
        assert other.post("/jobs/new", NEW | {"name": "b"}).status == (
            403 if status == 403 else 400
        )
    assert job_of(world) == before
    assert signed_in(world).get(f"/jobs/{world.job().id}/edit").status == 403


def test_the_operator_gives_a_members_job_no_target_that_they_lack(world):
    declare(world, "secret")
    path, tab = edit_path(world), signed_in(world)
    assert tab.post(path, filled(tab.get(path)) | {"target": "secret"}).status == 400


def test_a_form_outlives_its_sign_in_for_its_author_alone(world):
    for member, kept in (world.member, "One\r\nTwo"), (None, ""):
        tab = signed_in(world, world.member)
        form = NEW | {"prompt": "One\r\nTwo", "csrf": tab.csrf_token()}
        world.clock.advance(DAY)
        assert "That was not done. Your sign-in has ended" in tab.post("/jobs/new", form).text
        assert "Two" not in repr(list(world.store.dump()))
        page = tab.post("/sign-in", {"token": login_link(world.engine, member)})
        assert "was not done" in page.text and filled(page)["prompt"] == kept
    assert world.ada.keys() == []


def test_a_form_outlives_a_sign_in_in_another_tab(world, tab):
    form = NEW | {"csrf": tab.csrf_token()}
    tab.post("/sign-in", {"token": login_link(world.engine, world.member)})
    page = tab.post("/jobs/new", form)
    assert (page.status, "Nothing was done" in page.text) == (403, True)
    assert "The job is created" in tab.post("/jobs/new", filled(page)).text


def test_a_form_that_is_too_large_comes_back(tab):
    page = tab.post("/jobs/new", NEW | {"prompt": "x" * 300_000})
    assert (page.status, filled(page)["name"]) == (413, "news")
