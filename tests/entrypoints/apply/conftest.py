from tests.entrypoints.client.conftest import waits, world

__all__ = ["waits", "world"]
