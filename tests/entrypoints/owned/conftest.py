import pytest

from tests.support.owners import OwnerWorld


@pytest.fixture
def world():
    return OwnerWorld()


@pytest.fixture
def ada(world):
    return world.ada
