from contextlib import ExitStack

import pytest

from tests.support.receiver import Receiver
from tests.support.service import Service


@pytest.fixture
def store_url(tmp_path):
    """An empty store. Every test that starts a service gets its store from here."""
    return f"sqlite:///{tmp_path}/agentcron.db"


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
