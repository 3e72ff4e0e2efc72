"""What every transport must do."""

from agentcron.contracts.transport_absence import Absence
from agentcron.contracts.transport_connections import Addresses, Connections
from agentcron.contracts.transport_hints import Hints
from agentcron.contracts.transport_messages import Messages, Misbehaviour
from agentcron.contracts.transport_replies import Replies


class TransportContract(Messages, Replies, Misbehaviour, Connections, Addresses, Hints, Absence):
    """Subclass this under a name that pytest collects, and supply `make_transport`."""
