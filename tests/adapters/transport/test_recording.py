from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.ports.transport import Reply, Request

REQUEST = Request("r1", "https://example.com/hook", {}, b"{}", 1000)


def test_answers_200_once_and_keeps_the_request():
    transport = RecordingTransport()
    transport.submit(REQUEST)
    assert transport.collect() == [Reply("r1", 0, 200)]
    assert transport.collect() == []
    assert transport.requests == [REQUEST]


def test_a_replaced_responder_answers_under_the_id_of_the_request():
    transport = RecordingTransport()
    transport.respond = lambda request: Reply("", 7, 503)
    transport.submit(REQUEST)
    assert transport.collect() == [Reply("r1", 7, 503)]


def test_an_unanswered_request_stays_in_flight_until_finished():
    transport = RecordingTransport(lambda request: None)
    transport.submit(REQUEST)
    assert transport.collect(wait_ms=3_600_000) == []
    transport.finish(REQUEST, Reply("", 1000, failure="timeout"))
    assert transport.collect() == [Reply("r1", 1000, failure="timeout")]
