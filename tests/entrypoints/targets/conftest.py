import pytest

from tests.entrypoints.targets.rig import Program, Server


@pytest.fixture
def program():
    program = Program()
    yield program
    program.stop()


@pytest.fixture
def server():
    with Server() as server:
        yield server
