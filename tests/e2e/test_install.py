"""The project as people install it, away from this checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.service import CHECKOUT, clean_environment

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

PACKAGES = ("adapters", "contracts", "core", "entrypoints")


def run(*command, cwd):
    environment = clean_environment() | {"PYTHONPATH": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, less what git ignores, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for name in filter(None, listing.split("\0")):
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run("git", *identity, "commit", "--no-gpg-sign", "-m", "Copy the tree", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, repository, cwd=dist)
    (wheel,) = dist.glob("*.whl")
    return wheel


def test_the_wheel_holds_the_whole_tree_in_one_package(wheel, repository):
    own_files = run("git", "ls-files", "agentcron", cwd=repository).split()
    expected = {name for name in own_files if not (repository / name).is_symlink()}
    expected |= {
        f"agentcron/{name}" for name in run("git", "ls-files", *PACKAGES, cwd=repository).split()
    }

    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_wheel_runs_the_demo(wheel, tmp_path):
    assert "Every step passed" in install_and_run_demo(wheel, tmp_path)


def test_an_install_from_a_git_url_runs_the_demo(repository, tmp_path):
    assert "Every step passed" in install_and_run_demo(f"git+{repository.as_uri()}", tmp_path)


def install_and_run_demo(requirement, directory):
    run(sys.executable, "-m", "venv", "venv", cwd=directory)
    run(directory / "venv/bin/pip", "install", requirement, cwd=directory)
    return run(directory / "venv/bin/agentcron", "demo", cwd=directory)
