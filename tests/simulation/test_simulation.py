import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation import faults
from tests.simulation.__main__ import main
from tests.simulation.planting import Rewrite
from tests.simulation.plants import PLANTS
from tests.simulation.runner import WORKLOADS, run_seed
from tests.simulation.workloads import agents, doers, steering, watching

SEEDS = 60
SEEDS_TO_CATCH_A_PLANT = 600

# Prints all that happens in a seed that fails, after running `warm_up` seeds in the same process.
REPLAY = """
import sys, pytest
from tests.simulation.__main__ import main
from tests.simulation.plants import PLANTS
from tests.simulation.runner import run_seed
seed, warm_up, plant = sys.argv[1:]
PLANTS[plant].apply(pytest.MonkeyPatch())
for other in range(int(warm_up)):
    run_seed(1000 + other, PLANTS[plant].workload)
sys.exit(main(["--workload", PLANTS[plant].workload, "--first", seed, "--seeds", "1", "--trace"]))
"""


def first_catch(plant):
    for seed in range(SEEDS_TO_CATCH_A_PLANT):
        result = run_seed(seed, plant.workload)
        if any(check == plant.check and plant.finding in text for check, text in result.violations):
            return result
    return None


def totals_of_clean_seeds(workload, seeds=SEEDS):
    totals = Counter()
    for seed in range(seeds):
        result = run_seed(seed, workload)
        assert not result.violations, result.report()
        totals.update(result.sim.totals)
    return totals


def test_the_promise_holds_under_every_kind_of_fault():
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        *(f"receiver_{kind}" for kind in ("fails", "hangs", "is_gone")),
        *(f"acknowledged_{kind}" for kind in ("pause", "resume", "edit", "delete")),
        *(f"runs_{kind}" for kind in ("succeeded", "failed", "superseded", "cancelled", "catchup")),
        *(f"runs_missed_{cause}" for cause in ("catchup_skipped", "outside_catchup_window")),
        "runs_missed_job_paused",
        "timers_resumed_late",
        "away_waited_for",
        "away_given_up",
        "attempts_lost",
        "conflicts",
    }
    assert expected - set(+totals_of_clean_seeds("jobs")) == set()


def test_agents_keep_it_through_edits_halts_and_moves():
    calls = (*agents.ACTIONS, *agents.UNDONE_BY.values(), "reset_organization")
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        *(f"acknowledged_{kind}" for kind in calls),
        *(f"claims_{kind}" for kind in ("cron", "interval", "once")),
        *(f"runs_missed_{cause}" for cause in ("periods_skipped", "agent_halted")),
        "runs_cancelled",
        "attempts_lost",
        "fences",
        "runs_held",
        "timers_made_room",
    }
    assert expected - set(+totals_of_clean_seeds("agents")) == set()


def test_steering_long_work_and_inboxes_keep_it():
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        *(f"acknowledged_{kind}" for kind in (*steering.ACTIONS, "complete", "renew")),
        *(f"work_reported_{habit}" for habit in doers.REPORTS_MS),
        *(f"steered_{kind}" for kind in ("loop", "timetable", "stop")),
        *(f"attempts_{end}" for end in ("completion_timeout", "lease_expired", "reported_failed")),
        *(f"runs_missed_{cause}" for cause in ("max_runs_per_day", "overlap")),
        *(f"sent_again_{status}" for status in ("failed", "superseded", "missed")),
        "loops_kept_pace",
        "loops_took_the_first_pace",
        "steering_not_applied",
        "takes_raced",
    }
    assert expected - set(+totals_of_clean_seeds("steering")) == set()


def test_a_watch_wakes_for_every_change_and_nothing_else():
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        *(f"acknowledged_{kind}" for kind in watching.ACTIONS),
        *(f"checks_{end}" for end in ("changed", "unchanged", "failed", "cancelled", "lost")),
        "checks_not_modified",
        "runs_superseded",
    }
    # Few seeds supersede a run.
    assert expected - set(+totals_of_clean_seeds("watching", 2 * SEEDS)) == set()


def test_schedules_go_on_after_a_clock_that_was_hours_ahead():
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        "runs_cancelled_by_a_setback",
    }
    assert expected - set(+totals_of_clean_seeds("setbacks")) == set()


def test_paid_work_is_done_once_and_its_answer_handed_on():
    expected = {
        *(f"fault_{kind}" for kind in faults.KINDS),
        *(f"{kind}_failed" for kind in ("command", "request", "notify")),
        "request_was_away",
        "attempts_lost",
        "runs_missed_overlap",
        "results_handed_on",
        "failures_told",
    }
    assert expected - set(+totals_of_clean_seeds("targets", SEEDS // 2)) == set()


@pytest.mark.integration
@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_bug_is_caught_for_the_right_reason(name):
    with pytest.MonkeyPatch.context() as monkeypatch:
        PLANTS[name].apply(monkeypatch)
        caught = first_catch(PLANTS[name])
    assert caught, f"{PLANTS[name].check} let it through"
    assert run_seed(caught.seed, caught.workload).violations == []


def test_a_plant_that_no_longer_fits_the_core_says_so(monkeypatch):
    plant = Rewrite("jobs.lifecycle:advance", "text that the core does not hold", "", "", "")
    with pytest.raises(LookupError, match="Update the plant"):
        plant.apply(monkeypatch)


@pytest.mark.parametrize(
    "name", ["sends after the clock was set back", "keeps the revision at a fence"]
)
def test_a_failure_names_its_seed_and_replays_from_it_in_any_process(monkeypatch, name):
    PLANTS[name].apply(monkeypatch)
    failure = first_catch(PLANTS[name])
    assert f"--first {failure.seed} --seeds 1" in failure.report()
    expected = "\n".join([*failure.sim.history.lines(), failure.report()])
    for hash_seed, warm_up in (("1", "0"), ("2", "3")):
        replay = subprocess.run(
            [sys.executable, "-c", REPLAY, str(failure.seed), warm_up, name],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            capture_output=True,
            text=True,
        )
        assert (replay.returncode, replay.stderr) == (1, "")
        assert replay.stdout.startswith(expected)


def test_the_command_prints_totals(capsys):
    assert main(["--seeds", "3", "--first", "5"]) == 0
    *totals, summary = capsys.readouterr().out.splitlines()
    runs = sum(run_seed(seed, each).sim.totals["runs"] for seed in (5, 6, 7) for each in WORKLOADS)
    assert [str(runs), "runs"] in map(str.split, totals)
    assert summary.startswith("3 seeds, 0 failed")
