from contextlib import ExitStack

import pytest

from tests.support.receiver import Receiver
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import Service


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with PostgresServer(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(
    params=[
        "sqlite",
        pytest.param("redis", marks=pytest.mark.integration),
        pytest.param("postgres", marks=pytest.mark.integration),
    ]
)
def store_url(request, tmp_path):
    """An empty store. Every test that starts a service gets its store from here."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/agentcron.db"
    return request.getfixturevalue(f"{request.param}_server").fresh_url()


@pytest.fixture
def start(store_url, tmp_path):
    """Starts a command on the test's store, and ends whatever is left of it afterwards."""
    with ExitStack() as services:

        def start(command="serve", **options):
            service = Service(command, store_url, tmp_path, **options)
            services.callback(lambda: print(service.log))  # Shown if the test fails.
            return services.enter_context(service)

        yield start


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
