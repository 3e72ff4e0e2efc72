"""Test suites that any adapter must pass. They need the extra `agentcron[contracts]`."""

from pkgutil import iter_modules

import pytest

# Before they are imported, so that a failed assertion shows its values in anyone's project.
pytest.register_assert_rewrite(*(module.name for module in iter_modules(__path__, f"{__name__}.")))

from agentcron.contracts.clock import ClockContract  # noqa: E402
from agentcron.contracts.commands import CommandsContract  # noqa: E402
from agentcron.contracts.store import StoreContract  # noqa: E402
from agentcron.contracts.transport import TransportContract  # noqa: E402

__all__ = ["ClockContract", "CommandsContract", "StoreContract", "TransportContract"]
