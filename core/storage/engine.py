"""One deployment, opened: its adapters, and the way to run a use case against them."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import TypeVar

from agentcron.core.base.errors import Refusal
from agentcron.core.policy import Policy
from agentcron.core.ports.cipher import Cipher
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Change, Store, StoreUnavailable
from agentcron.core.storage.deployment import open_deployment
from agentcron.core.storage.transaction import Context, Observer, Snapshot, Transaction

MAX_CONFLICTS = 100

Result = TypeVar("Result")


class Engine:
    """Runs use cases against one store. `core.assembly.open_engine` makes one."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        cipher: Cipher,
        policy: Policy,
        public_url: str | None,
        random: Random,
        observers: Mapping[type, Sequence[Observer]],
        extensions: object,
    ) -> None:
        deployment = open_deployment(store, cipher, random, public_url)
        self.store = deployment.store
        self.clock = clock
        self.policy = policy
        self.deployment = deployment
        self.random = random
        self.started_monotonic_ms = clock.monotonic_ms()
        self._context = Context(
            self.store, cipher, policy, deployment, random, observers, extensions
        )

    def begin(self, now_ms: int, snapshot: Snapshot | None = None) -> Transaction:
        return Transaction(self._context, now_ms, snapshot)

    def transact(self, use_case: Callable[[Transaction], Result]) -> Result:
        """Run `use_case` and commit what it wrote, starting again if another writer got there."""
        for _ in range(MAX_CONFLICTS):
            tx = self.begin(self.clock.now_ms())
            try:
                result = use_case(tx)
            except Refusal:
                if tx.read_consistently():
                    raise
                continue
            change = tx.change()
            if change is None or self._commit(change):
                return result
        raise StoreUnavailable(f"{MAX_CONFLICTS} writes in a row met a conflict")

    def _commit(self, change: Change) -> bool:
        try:
            return self.store.commit([change])[0]
        except StoreUnavailable:
            # Only the reply may have been lost, and the answer may hold a secret shown once.
            versions = {record.key: record.version for record in change.put}
            found = self.store.get(versions).values()
            if any(record.version == versions[record.key] for record in found):
                return True
            raise
