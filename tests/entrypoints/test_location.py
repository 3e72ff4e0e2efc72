import plistlib
from datetime import datetime, timedelta
from pathlib import Path

import click
import pytest

from agentcron.entrypoints.cli.times import PastTime
from agentcron.entrypoints.config.home import Address, Home
from agentcron.entrypoints.config.location import Location, locate
from agentcron.entrypoints.home.managers import launchd_plist


def test_a_variable_comes_first_then_this_folder_then_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("AGENTCRON_URL", "AGENTCRON_STORE"):
        monkeypatch.setenv(name, " ")
    assert locate() == Location("none")

    Home().make_folders()
    Home().database.touch()
    Home().save_address(Address("http://127.0.0.1:4000", 0, "", "", ""))
    assert locate() == Location("own")
    assert locate("http://far.example") == Location("none", "http://far.example")

    Path("agentcron.db").touch()
    assert locate() == Location("folder")
    assert locate("http://localhost:4000/") == Location("own")

    monkeypatch.setenv("AGENTCRON_STORE", "sqlite:///other.db")
    assert locate() == Location("named")


def test_launchd_gets_each_path_as_it_is():
    home = "/Users/Ada <&> é"

    plist = plistlib.loads(launchd_plist([f"{home}/python", "up"], {"HOME": home}, Path(home)))

    assert plist["ProgramArguments"] == [f"{home}/python", "up"]
    assert plist["EnvironmentVariables"] == {"HOME": home}
    assert (plist["StandardErrorPath"], plist["RunAtLoad"]) == (home, True)


@pytest.mark.parametrize("text", ["3h", "3 Hours ago", " 180 min "])
def test_a_span_counts_back_from_now(text):
    before = datetime.now().astimezone()

    then = PastTime().convert(text, None, None)

    assert before <= then + timedelta(hours=3) <= datetime.now().astimezone()


def test_a_time_that_is_not_understood_gets_the_forms():
    with pytest.raises(click.BadParameter, match="yesterday"):
        PastTime().convert("last week-ish", None, None)
