import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture
def world():
    from tests.support.world import World

    return World()
