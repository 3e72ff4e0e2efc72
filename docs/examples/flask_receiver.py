"""A webhook in Flask. Run it as `python flask_receiver.py PORT SECRETS_FILE`, and edit `handle`.

The file holds the job's hmac_secret, or several, one a line. It is read for each trigger, since
the secret is issued only after this program has answered the challenge.
"""

import json
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from flask import Flask, request
from flask.typing import ResponseReturnValue

from agentcron.receiver import Trigger, VerificationError, answer_challenge, verify_trigger


def handle(trigger: Trigger) -> None:
    """Your work. If it raises, the answer is 500 and the trigger comes again."""
    print(json.dumps(trigger), flush=True)


def create_app(
    handle: Callable[[Trigger], None], secrets_file: Path, remembered: int = 10_000
) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    lock = threading.Lock()
    running: set[str] = set()
    succeeded: OrderedDict[str, None] = OrderedDict()

    @app.post("/hook")
    def hook() -> ResponseReturnValue:
        if answer := answer_challenge(request.get_data()):
            return answer
        secrets = secrets_file.read_text().split() if secrets_file.exists() else []
        try:
            trigger = verify_trigger(request.get_data(), request.headers, secrets)
        except VerificationError as error:
            # A 503 is retried, so a trigger that comes before its secret is not lost.
            return {"error": str(error)}, 503 if error.check == "secret" else 401
        return handle_once(trigger)

    def handle_once(trigger: Trigger) -> ResponseReturnValue:
        delivery_id = trigger["delivery_id"]
        with lock:
            if delivery_id in succeeded:
                return {"result": "already done"}
            if delivery_id in running:
                # A 2xx would end the retries, and the first attempt may yet fail.
                return {"result": "still running"}, 503
            running.add(delivery_id)
        try:
            handle(trigger)
            with lock:
                succeeded[delivery_id] = None
                if len(succeeded) > remembered:
                    succeeded.popitem(last=False)
        finally:
            with lock:
                running.remove(delivery_id)
        return {"result": "done"}

    return app


if __name__ == "__main__":
    create_app(handle, Path(sys.argv[2])).run("127.0.0.1", int(sys.argv[1]))
