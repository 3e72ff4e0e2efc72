import os
import subprocess
import tempfile

import pytest

from tests.entrypoints.apply.applying import AGENT, WEBHOOK, apply


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def staged(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    return git(folder, "ls-files").splitlines()


@pytest.mark.parametrize("name", ["agents.secrets.json", "#my [own] keys!.json", "agents"])
@pytest.mark.parametrize("rules", [None, b"build", b"# caf\xe9\r\nbuild\r\n"])
def test_adding_everything_leaves_the_secrets_out(world, tmp_path, name, rules):
    if rules:
        (tmp_path / ".gitignore").write_bytes(rules)
        (tmp_path / "build").touch()
    options = ["--secrets", str(tmp_path / name)]
    apply(world, tmp_path, AGENT + WEBHOOK, *options, "--dry-run")
    assert (tmp_path / ".gitignore").exists() == bool(rules)
    assert ".gitignore" in apply(world, tmp_path, AGENT + WEBHOOK, *options)
    assert ".gitignore" not in apply(world, tmp_path, AGENT + WEBHOOK, *options)
    assert "acs_" in (tmp_path / name).read_text()
    os.close(tempfile.mkstemp(dir=tmp_path, prefix=name)[0])
    assert staged(tmp_path) == [".gitignore", "agents.toml"]


def test_no_rule_is_written_without_need(world, tmp_path):
    apply(world, tmp_path, AGENT)
    git(tmp_path, "init", "-q")
    (tmp_path / ".git/info/exclude").write_text("*.secrets.json\n")
    apply(world, tmp_path, AGENT + WEBHOOK)
    assert staged(tmp_path) == ["agents.toml"]


def test_a_file_from_an_earlier_release_is_covered_too(world, tmp_path):
    (tmp_path / "agents.secrets.json").write_text("{}")
    apply(world, tmp_path, AGENT)
    assert staged(tmp_path) == [".gitignore", "agents.toml"]


def test_no_secret_goes_into_a_file_that_git_tracks(world, tmp_path):
    (secrets := tmp_path / "agents.secrets.json").write_text("{}")
    staged(tmp_path)
    assert "git rm --cached" in apply(world, tmp_path, AGENT + WEBHOOK, exit_code=1)
    assert (secrets.read_text(), world.writes) == ("{}", [])
    assert "Warning: Git tracks" in apply(world, tmp_path, AGENT)
