import falcon.testing
import pytest

from agentcron.entrypoints.http import client_address


@pytest.mark.parametrize(
    ("hop", "address"),
    [
        ("203.0.113.7:5678", "203.0.113.7"),
        ("[2001:db8::1]:5678", "2001:db8::/64"),
        ("[2001:db8::1]", "2001:db8::/64"),
        ("2001:db8::1", "2001:db8::/64"),
        ("unknown", "127.0.0.1"),
    ],
)
def test_a_proxy_may_give_the_callers_port(hop, address):
    request = falcon.testing.create_req(headers={"X-Forwarded-For": f"10.0.0.1, {hop}"})

    assert client_address(request, 1) == address
