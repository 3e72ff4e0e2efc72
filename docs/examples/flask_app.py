"""A Flask app with a job of its own, and the Jobs API under /cron."""

import atexit

from flask import Flask
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from agentcron import Scheduler, Trigger

scheduler = Scheduler("sqlite:///app.db", public_url="http://127.0.0.1:8080/cron")
scheduler.ensure_job("cleanup", {"cron": "0 3 * * *", "timezone": "Europe/Paris"}, handler="clean")
atexit.register(scheduler.stop)

app = Flask(__name__)
app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/cron": scheduler.wsgi_app()})


@scheduler.handler("clean")
def clean(trigger: Trigger) -> None:
    app.logger.info("cleaning up, run %d", trigger["run_number"])


def post_worker_init(_worker: object) -> None:
    """gunicorn calls this in each process that it forks, as this file is also its config."""
    scheduler.start()


@app.get("/")
def next_cleanup() -> str:
    return f"The next cleanup is at {scheduler.job('cleanup')['next_run_at']}.\n"
