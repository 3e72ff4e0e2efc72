"""Fixtures for a served world whose store `apply` can open too."""

from contextlib import closing
from functools import partial

import pytest

from agentcron.adapters.storage.urls import open_store
from tests.entrypoints.apply import applying
from tests.entrypoints.client.served import served
from tests.support.owners import serve_targets
from tests.support.world import KEY


@pytest.fixture
def world(tmp_path):
    store_url = f"sqlite:///{tmp_path}/store.db"
    with closing(open_store(store_url)) as store, served(store=store) as world:
        world.store_url, world.uses_additions = store_url, True
        serve_targets(world)
        yield world


@pytest.fixture
def apply(world, tmp_path):
    settings = {"AGENTCRON_STORE": world.store_url, "AGENTCRON_SECRET_KEY": KEY}
    return partial(applying.apply, world, tmp_path, **settings)
