import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.config.keys import find_keys

KEY = "k" * 32


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/a.db"


def test_racing_starts_agree_on_one_private_key_file(url, tmp_path):
    gate = threading.Barrier(8)

    def start(_):
        gate.wait()
        return find_keys((), url)

    with ThreadPoolExecutor(8) as threads:
        (keys,) = set(threads.map(start, range(8)))

    (key_file,) = tmp_path.iterdir()
    assert key_file.name == "a.db.key"
    assert keys == (key_file.read_text().strip(),)
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600


def test_a_given_key_makes_no_file(url, tmp_path):
    assert find_keys((KEY,), url) == (KEY,)
    assert list(tmp_path.iterdir()) == []


def test_a_lost_key_file_is_named_and_not_replaced(url, tmp_path):
    (tmp_path / "a.db").write_text("data")

    with pytest.raises(CannotStart, match=r"key file .*a\.db\.key does not"):
        find_keys((), url)
    assert not (tmp_path / "a.db.key").exists()


def test_a_key_file_may_be_saved_on_windows(url, tmp_path):
    (tmp_path / "a.db.key").write_text(f"{KEY}new,{KEY}old\r\n", encoding="utf-8-sig")

    assert find_keys((), url) == (f"{KEY}new", f"{KEY}old")


def test_an_emptied_key_file_is_named(url, tmp_path):
    (tmp_path / "a.db.key").touch()

    with pytest.raises(CannotStart, match=r"a\.db\.key must hold a key"):
        find_keys((), url)


def test_other_stores_need_a_given_key():
    with pytest.raises(CannotStart, match="AGENTCRON_SECRET_KEY is required"):
        find_keys((), "memory://")
