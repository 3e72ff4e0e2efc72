import pytest

pytest.register_assert_rewrite("agentcron.contracts", "tests.support")


@pytest.fixture
def world():
    from tests.support.world import World

    return World()
