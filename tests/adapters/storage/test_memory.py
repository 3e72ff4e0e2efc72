from agentcron.adapters.storage.memory import MemoryStore
from agentcron.contracts.store import StoreContract


class TestMemoryStore(StoreContract):
    shared_between_processes = False

    def make_store(self):
        return MemoryStore()
