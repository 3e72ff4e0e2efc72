"""The webhook behind `agentcron listen`."""

import json
import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import click

from agentcron.core.base import json_text
from agentcron.core.wire.receiving import read_trigger
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob
from agentcron.entrypoints.cli.job.text import printable
from agentcron.receiver import Trigger, VerificationError, answer_challenge, verify_trigger

MAX_BODY_BYTES = 1 << 20


class PrintingReceiver(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, bound: socket.socket, credentials: CredentialsFile, as_json: bool) -> None:
        super().__init__(bound.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = bound
        self.credentials = credentials
        self._as_json = as_json
        self._terminal = threading.Lock()

    def saved_jobs(self, job_id: str) -> list[SavedJob]:
        jobs = [job for job in self.credentials.read() if job.job_id == job_id]
        if all(job.hmac_secret for job in jobs):
            return jobs
        # The secret may be on its way to the file, in the hands of whoever holds the lock.
        with self.credentials.locked():
            return [job for job in self.credentials.read() if job.job_id == job_id]

    def show(self, trigger: Trigger, name: str | None, is_verified: bool) -> None:
        if self._as_json:
            line = json_text.dumps({"verified": is_verified, "trigger": trigger})
        else:
            payload = json_text.dumps(trigger["payload"], ensure_ascii=False)
            signature = "verified" if is_verified else "NOT checked (no secret for this job)"
            line = (
                f"{trigger['scheduled_at']}  {name or trigger['job_id']}  "
                f"run {trigger['run_number']}, attempt {trigger['attempt']}  "
                f"signature {signature}  {payload}"
            )
        try:
            with self._terminal:
                click.echo(printable(line))
        except BrokenPipeError:  # As under `| head -1`. Unanswered, the trigger is retried.
            self.shutdown()
            raise

    def note(self, text: str) -> None:
        with self._terminal:
            click.echo(printable(text), err=True)

    def handle_error(self, request: object, client_address: object) -> None:
        self.note(f"A request was dropped: {sys.exception()}")


class _Handler(BaseHTTPRequestHandler):
    server: PrintingReceiver
    timeout = 30

    def do_GET(self) -> None:
        self._reply(200, {"message": "This is `agentcron listen`. Give this URL to a job."})

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "").strip()
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_BODY_BYTES:
            self._refuse(413, f"It needs a Content-Length of at most {MAX_BODY_BYTES}.")
        elif answer := answer_challenge(body := self.rfile.read(int(length))):
            self.server.note("Answered a challenge.")
            self._reply(200, answer)
        else:
            try:
                self._receive_trigger(body)
            except VerificationError as error:
                self._refuse(400 if error.check == "body" else 401, str(error))
            except click.ClickException as error:
                self.server.note(error.message)
                self._refuse(503, "The credentials file cannot be read.")

    def _receive_trigger(self, body: bytes) -> None:
        trigger = read_trigger(body)
        jobs = self.server.saved_jobs(trigger["job_id"])
        if secrets := [job.hmac_secret for job in jobs if job.hmac_secret]:
            verify_trigger(body, self.headers, secrets)
        trigger["payload"] = json_text.decode(body, wrapping_levels=1)["payload"]  # With its digits
        self.server.show(trigger, jobs[0].name if jobs else None, is_verified=bool(secrets))
        self._reply(200, {})

    def _refuse(self, status: int, why: str) -> None:
        self.server.note(f"Refused a request with {status}. {why}")
        self._reply(status, {"error": why})

    def _reply(self, status: int, body: dict[str, str]) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """The default log would show the path, which may be a secret."""
