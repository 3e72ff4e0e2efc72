"""Consumers of a real service's inbox, on every store."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from select import select
from threading import Barrier

import pytest

from agentcron.client import Client
from agentcron.entrypoints.operations.waiting_room import LOOK_EVERY_MS
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import eventually

ROUNDS = 6
CROWD = 200


def client_of(service):
    return Client(f"http://{service.address}")


def inbox_job(service):
    issued = client_of(service).create_inbox_job({"interval_sec": 86_400})
    return issued["job_id"], issued["management_token"]


def begin_waiting(service, job_id, token):
    connection = HTTPConnection(service.address, timeout=PATIENCE_SEC)
    body, headers = '{"wait_sec": 30}', {"Authorization": f"Bearer {token}"}
    connection.request("POST", f"/v1/jobs/{job_id}/inbox", body, headers)
    return closing(connection)


def test_racing_consumers_never_get_the_same_trigger(start):
    services = [start(), start("api")]
    consumers = [client_of(service) for service in services * 2]
    barrier = Barrier(len(consumers))

    def race(job):
        def take(client):
            barrier.wait(PATIENCE_SEC)
            return client.job(*job).take()

        return [leased for leased in pool.map(take, consumers) if leased]

    jobs = [inbox_job(services[0]) for _ in range(ROUNDS)]
    with ThreadPoolExecutor(len(consumers)) as pool:
        for job in jobs:
            run_id = consumers[0].job(*job).run_now()["run_id"]

            [leased] = eventually(lambda job=job: race(job))

            assert race(job) == []
            assert consumers[1].complete(leased["complete_url"])["counted"]
            run = consumers[0].job(*job).run(run_id)
            assert (run["status"], run["attempts"]) == ("succeeded", 1)


def test_a_crowd_of_waiting_consumers_leaves_the_api_answering(start):
    service = start()
    job = inbox_job(service)
    with ExitStack() as stack:
        crowd = [stack.enter_context(begin_waiting(service, *job)) for _ in range(CROWD)]

        def answered():
            readable = select([connection.sock for connection in crowd], [], [], 0)[0]
            return [connection for connection in crowd if connection.sock in readable]

        assert client_of(service).job(*job).get()["status"] == "active"
        assert answered() == []

        client_of(service).job(*job).run_now()
        [winner] = eventually(answered)
        assert len(json.load(winner.getresponse())["triggers"]) == 1

        [serving] = service.child("api").children()
        assert serving.num_fds() < CROWD + 100, "each of the crowd has a connection to the store"


@pytest.mark.integration
def test_a_consumer_that_hangs_up_takes_no_lease(start):
    service = start()
    job = inbox_job(service)
    with begin_waiting(service, *job) as connection:
        time.sleep(2 * LOOK_EVERY_MS / 1000)
        # To the service this is a hang-up, yet the test can still see the wait end.
        connection.sock.shutdown(socket.SHUT_WR)
        owner = client_of(service).job(*job)
        owner.run_now()
        assert json.load(connection.getresponse()) == {"triggers": []}

    assert json.loads(owner.take(wait_sec=20)["body"])["attempt"] == 1


@pytest.mark.integration
def test_a_stopping_service_answers_its_waiting_consumers(start):
    service = start()
    job = inbox_job(service)
    with begin_waiting(service, *job) as connection:
        time.sleep(2 * LOOK_EVERY_MS / 1000)
        service.stop()
        assert json.load(connection.getresponse()) == {"triggers": []}
