import subprocess
import sys

import pytest

from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.settings import Settings
from tests.support.service import clean_environment


def test_every_provider_resolves_and_a_new_database_gets_its_key(tmp_path):
    container = Container(settings=Settings(store_url=f"sqlite:///{tmp_path}/a.db"))

    engine = container.engine()
    built = {name: provider() for name, provider in container.providers.items()}

    assert built["engine"] is engine
    assert built["keys"] == ((tmp_path / "a.db.key").read_text().strip(),)
    container.transport().close()
    container.store().close()


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        (
            "import agentcron.entrypoints.config.settings",
            {"click", "falcon", "dependency_injector"},
        ),
        ("import agentcron.entrypoints.cli.main", {"cryptography", "dependency_injector"}),
        (
            "from agentcron.entrypoints.processes.worker import Container; Container().worker()",
            {"falcon", "gunicorn", "jinja2", "marshmallow"},
        ),
    ],
)
def test_nothing_loads_more_than_it_needs(program, unwanted, tmp_path):
    modules = subprocess.check_output(
        [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"],
        cwd=tmp_path,
        env=clean_environment(),
        text=True,
    ).split()

    assert "agentcron" in modules
    assert unwanted.intersection(modules) == set()
