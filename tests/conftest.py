import os
import tempfile

import pytest

pytest.register_assert_rewrite("tests.support")

USER_FOLDERS = ("XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_users_own_service(tmp_path_factory):
    os.environ.update(dict.fromkeys(USER_FOLDERS, str(tmp_path_factory.mktemp("home"))))
    # With no bus, `systemctl --user` reaches no manager, so nothing is registered.
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"
    os.environ.pop("XDG_RUNTIME_DIR", None)


@pytest.fixture(autouse=True)
def _in_a_home_of_its_own(monkeypatch):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in USER_FOLDERS:
            monkeypatch.setenv(name, f"{folder}/{name}")
        yield


@pytest.fixture
def world():
    from tests.support.world import World

    return World()
