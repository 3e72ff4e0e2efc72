"""A throwaway `agentcron serve` for the demo, and a client for it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

PATIENCE_SEC = 15
_AGENTCRON = (sys.executable, "-m", "agentcron")


class StepFailed(Exception):
    """Something did not go as the demo says it does."""


@dataclass(frozen=True)
class Service:
    url: str
    directory: str

    def command(self, *arguments: str) -> str:
        """Run `agentcron` in the service's folder, and return what it prints."""
        done = subprocess.run(
            [*_AGENTCRON, *arguments],
            cwd=self.directory,
            env=_environment(self.directory),
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise StepFailed(f"`agentcron {arguments[0]}` failed: {done.stderr}")
        return done.stdout

    def call(self, method: str, path: str, *, token: str = "", body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        address = self.url.removeprefix("http://")
        try:
            with closing(HTTPConnection(address, timeout=PATIENCE_SEC)) as connection:
                connection.request(method, path, json.dumps(body) if body else None, headers)
                response = connection.getresponse()
                text = response.read().decode()
        except (OSError, HTTPException) as problem:
            raise StepFailed(f"{method} {path} got no answer: {problem}") from None
        if response.status >= 300:
            raise StepFailed(f"{method} {path} answered {response.status}: {text}")
        return json.loads(text)

    def poll(self, path: str, *, until: Callable[[Any], object], token: str = "") -> Any:
        deadline = time.monotonic() + PATIENCE_SEC
        while not until(answer := self.call("GET", path, token=token)):
            if time.monotonic() > deadline:
                raise StepFailed(f"GET {path} still answers {json.dumps(answer)}")
            time.sleep(0.05)
        return answer


@contextmanager
def throwaway_service() -> Iterator[Service]:
    """Runs in a temporary directory, untouched by the user's own settings."""
    with tempfile.TemporaryDirectory(prefix="agentcron-demo-") as directory:
        log_file = Path(directory, "service.log")
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [*_AGENTCRON, "serve", "--bind", "127.0.0.1:0"],
                cwd=directory,
                env=_environment(directory),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with process:
            try:
                assert process.stdout
                _, is_listening, url = process.stdout.readline().partition("listening on ")
                if not is_listening:
                    raise StepFailed("The service did not start.")
                yield Service(url.strip(), directory)
            except StepFailed as failure:
                raise StepFailed(f"{failure}\nIts log:\n{log_file.read_text()}") from None
            finally:
                process.terminate()


def _environment(directory: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("AGENTCRON_") and not name.upper().endswith("_PROXY")
    }
    folders = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"), directory)
    return kept | folders | {"AGENTCRON_ALLOW_NETWORKS": "127.0.0.1/32"}
