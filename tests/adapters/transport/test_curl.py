from agentcron.adapters.transport.curl import CurlTransport
from agentcron.contracts.transport import TransportContract


class TestCurlTransport(TransportContract):
    def make_transport(self, guard, ca_bundle, resolve):
        return CurlTransport(guard, ca_bundle=ca_bundle, resolve=resolve)
