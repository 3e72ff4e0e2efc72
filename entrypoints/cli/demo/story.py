"""The demo's steps. Each one checks what it shows."""

import json
import queue
import shlex
import signal
import textwrap
import threading
import time
from typing import Any

import click

from agentcron.core.base.instants import format_instant, parse_instant
from agentcron.entrypoints.cli.demo.receiver import Arrival, Receiver
from agentcron.entrypoints.cli.demo.service import (
    PATIENCE_SEC,
    Service,
    StepFailed,
    throwaway_service,
)

_LEAD_MS = 1500


def tell() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as for Ctrl-C.
    receiver = Receiver()
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    try:
        _heading("1. Start the service and a receiver")
        with throwaway_service() as service:
            service.poll("/status", until=lambda status: status["scheduler"]["state"] == "ok")
            _show("service", service.url)
            _show("receiver", receiver.url)
            _run_command_job(service)
            created = _create_job(service, receiver)
            _answer_challenge(receiver)
            credentials = _claim_credentials(service, receiver, created)
            first = _receive_trigger(receiver)
            _receive_retry(receiver, first)
            _read_run_log(service, credentials)
    except StepFailed as failure:
        raise click.ClickException(f"The demo failed. {failure}") from None
    click.secho("\nEvery step passed. Make your own job with `agentcron add`.", fg="green")


def _run_command_job(service: Service) -> None:
    _heading("2. Schedule a command, and read its result")
    adding = ("add", "shout", "in 1 second", "--prompt", "wake up", "--", "tr", "a-z", "A-Z")
    _show_command(adding, service.command(*adding))
    give_up_at_sec = time.monotonic() + PATIENCE_SEC
    while "WAKE UP" not in (logs := service.command("logs", "shout")):
        _require(time.monotonic() < give_up_at_sec, f"The command has no result: {logs}")
    _show_command(("logs", "shout"), logs)


def _create_job(service: Service, receiver: Receiver) -> Any:
    _heading("3. Create a job for a webhook")
    job = {
        "webhook_url": receiver.url,
        "schedule": {"run_at": format_instant(round(time.time() * 1000) + _LEAD_MS)},
        "payload": {"task": "write the morning report"},
        "retry_base_sec": 1,
    }
    created = service.call("POST", "/v1/jobs", body=job)
    _show("schedule", json.dumps(job["schedule"]))
    _show("job", f"{created['job_id']} is {created['status']}")
    return created


def _answer_challenge(receiver: Receiver) -> None:
    _heading("4. The receiver echoes a challenge, to prove that it wants these triggers")
    _show("challenge", _next_arrival(receiver, "challenge").body["challenge"])


def _claim_credentials(service: Service, receiver: Receiver, created: Any) -> Any:
    _heading("5. Claim the credentials, which are shown only once")
    credentials = service.poll(
        f"/v1/jobs/{created['job_id']}/verification",
        token=created["setup_token"],
        until=lambda answer: "hmac_secret" in answer,
    )
    receiver.hmac_secret = credentials["hmac_secret"]
    _show("secret", f"{credentials['hmac_secret'][:12]}... signs each trigger")
    _show("token", f"{credentials['management_token'][:12]}... manages the job")
    _show("next run", credentials["next_run_at"])
    return credentials


def _receive_trigger(receiver: Receiver) -> Arrival:
    _heading("6. A signed trigger arrives")
    trigger = _next_arrival(receiver, "trigger")
    delay_ms = trigger.at_sec * 1000 - parse_instant(trigger.body["scheduled_at"], "scheduled_at")
    _require(delay_ms >= 0, "The trigger came early.")
    _show("arrived", f"{delay_ms:.0f} ms after its instant")
    _show("payload", json.dumps(trigger.body["payload"]))
    _show("signature", f"{trigger.headers['X-Cronjob-Signature'][:19]}... checked by the receiver")
    return trigger


def _receive_retry(receiver: Receiver, first: Arrival) -> None:
    _heading("7. The receiver fails that attempt on purpose, and the service retries")
    _show("attempt 1", f"answered {first.answer}")
    retry = _next_arrival(receiver, "retry")
    _require(retry.body["delivery_id"] == first.body["delivery_id"], "The delivery id changed.")
    _show(
        f"attempt {retry.body['attempt']}",
        f"answered {retry.answer}, {retry.at_sec - first.at_sec:.1f} s later, "
        "with the same delivery id and a valid signature",
    )


def _read_run_log(service: Service, credentials: Any) -> None:
    _heading("8. Read the run log")
    path, token = f"/v1/jobs/{credentials['job_id']}/runs", credentials["management_token"]
    page = service.poll(f"{path}?status=succeeded", token=token, until=lambda page: page["runs"])
    run = service.call("GET", f"{path}/{page['runs'][0]['run_id']}", token=token)
    _show(f"run {run['run_number']}", f"{run['status']}, scheduled at {run['scheduled_at']}")
    for attempt in run["deliveries"]:
        _show(
            f"attempt {attempt['attempt']}",
            f"sent at {attempt['sent_at']}  {attempt['status_code']}  {attempt['outcome']}",
        )
    logged = [attempt["status_code"] for attempt in run["deliveries"]]
    _require(sorted(logged) == [200, 503], "The log differs from what the receiver answered.")


def _next_arrival(receiver: Receiver, what: str) -> Arrival:
    try:
        arrival = receiver.arrivals.get(timeout=PATIENCE_SEC)
    except queue.Empty:
        raise StepFailed(f"No {what} arrived within {PATIENCE_SEC} s.") from None
    _require(arrival.answer != 401, f"The {what} had a wrong signature.")
    return arrival


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise StepFailed(otherwise)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(label: str, text: str) -> None:
    click.echo(f"   {click.style(f'{label:10}', fg='cyan')} {text}")


def _show_command(arguments: tuple[str, ...], output: str) -> None:
    click.secho(f"   $ agentcron {shlex.join(arguments)}", fg="cyan")
    click.echo(textwrap.indent(output.rstrip(), "   "))
