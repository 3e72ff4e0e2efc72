from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.ports.store import StoreUnavailable


class FlakyStore:
    """A memory store that can be away, or can commit and then report an error."""

    def __init__(self):
        self.inner = MemoryStore()
        self.away = False
        self.loses_reply_to = lambda changes: False
        self.before_commit = lambda: None

    def commit(self, changes):
        self.before_commit()
        results = self.__getattr__("commit")(changes)
        if self.loses_reply_to(changes):
            self.loses_reply_to = lambda changes: False
            raise StoreUnavailable("the reply was lost")
        return results

    def __getattr__(self, name):
        if self.away:
            raise StoreUnavailable("away")
        return getattr(self.inner, name)
