import codecs
import json
import shlex
import socket
from http.client import HTTPResponse

from tests.support.receiver import PATIENCE_SEC


def test_the_curl_line_that_serve_prints_works(start):
    service = start().wait_until_ready()

    curl, url, _, body = shlex.split(service.output.partition("Try: ")[2])

    path = url.removeprefix(f"http://{service.address}")
    assert curl == "curl"
    assert len(service.call("POST", path, body.encode())["occurrences"]) == 5


def test_bodies_may_be_chunked_or_begin_with_a_byte_order_mark(start, receiver):
    api = start("api")
    body = json.dumps({"webhook_url": receiver.url, "schedule": {"interval_sec": 60}}).encode()

    for sent in (iter([body[:9], body[9:]]), codecs.BOM_UTF8 + body):
        assert api.call("POST", "/v1/jobs", sent, expect=202)["status"] == "pending_verification"
    refusal = api.call("POST", "/v1/jobs", iter([body, b" " * 70_000]), expect=413)
    assert refusal["error"] == "payload_too_large"


def test_what_the_http_server_refuses_gets_the_error_envelope_too(start):
    api = start("api")
    host, port = api.address.split(":")
    post = "POST /v1/jobs HTTP/1.1\r\nHost: here\r\n"

    for status, request in [
        (414, f"GET /{'a' * 5000} HTTP/1.1\r\nHost: here\r\n\r\n"),
        (431, f"{post}X-Long: {'a' * 9000}\r\n\r\n"),
        (400, "hello\r\n\r\n"),
        (400, f"{post}Authorization Bearer private-token\r\n\r\n"),
        (400, f"{post}Transfer-Encoding: zip\r\n\r\n"),
        (400, f"{post}Transfer-Encoding: chunked\r\n\r\nnot a size\r\n\r\n"),
    ]:
        with socket.create_connection((host, int(port)), PATIENCE_SEC) as connection:
            connection.sendall(request.encode())
            response = HTTPResponse(connection)
            response.begin()
            assert (response.status, json.load(response)["error"]) == (status, "invalid_request")

    assert api.events("unreadable request")
    assert "private-token" not in api.log


def test_a_client_that_sends_all_before_it_reads_hears_why_its_body_was_refused(start):
    refusal = start("api").call("POST", "/v1/jobs", b" " * 12 * 2**20, expect=413)
    assert refusal["error"] == "payload_too_large"
