"""A FastAPI app with a slow async handler. Stop it in mid-run, and the next start takes over."""

import asyncio
import os
from contextlib import asynccontextmanager

from fastapi import FastAPI

from agentcron import Scheduler, Trigger

WORK_SEC = int(os.environ.get("WORK_SEC", "90"))

scheduler = Scheduler("sqlite:///reports.db")


@scheduler.handler("report")
async def report(trigger: Trigger) -> str:
    print("started", trigger["delivery_id"], flush=True)
    await asyncio.sleep(WORK_SEC)
    return "The report is ready."


@asynccontextmanager
async def lifespan(app: FastAPI):
    scheduler.ensure_job("report", "0 6 * * *", handler="report", timeout_sec=600)
    async with scheduler:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/report")
def start_report():
    return scheduler.run_now("report")


@app.get("/report")
def latest_report():
    return scheduler.runs("report", limit=1)
