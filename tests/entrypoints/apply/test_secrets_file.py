import os

import pytest

from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.apply.secrets_file import SecretsFile


def test_a_write_that_fails_leaves_the_old_file_and_no_copy_of_the_secrets(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    secrets = SecretsFile(tmp_path / "agents.secrets.json")
    secrets.keep("1", "first", "acs_first")
    before = secrets.path.read_text()
    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(CannotApply, match="No space left"):
        secrets.keep("2", "second", "acs_second")

    assert list(tmp_path.iterdir()) == [secrets.path]
    assert secrets.path.read_text() == before
