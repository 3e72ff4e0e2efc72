"""An agent on the A2A SDK, for both versions: python a2a_agent.py PORT TOKEN

It answers as the mock model does. For `note-slow` it works until it has been polled three times.
"""

import asyncio
import re
import sys
from collections import defaultdict

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse

notes_by_context = defaultdict(list)
polls_by_task = defaultdict(asyncio.Queue)


class Agent(AgentExecutor):
    async def execute(self, context, event_queue):
        prompt, notes = context.get_user_input(), notes_by_context[context.context_id]
        notes += re.findall(r"note-[a-z]+", prompt)
        if "note-echo" in prompt:
            return await event_queue.enqueue_event(new_text_message(prompt))
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if "note-fail" in prompt:
            return await task.failed(new_text_message("The mock model refuses"))
        if "note-ask" in prompt:
            return await task.requires_input(new_text_message("Which one?"))
        if "note-slow" in prompt:
            for _ in range(3):
                await polls_by_task[context.task_id].get()
        parts = [new_text_part(f"Heard {' '.join(notes)}")]
        await task.add_artifact(parts + [new_data_part({"ok": True})] * ("note-data" in prompt))
        return await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class Handler(DefaultRequestHandler):
    async def on_get_task(self, params, context):
        polls_by_task[params.id].put_nowait(None)
        return await super().on_get_task(params, context)


handler = Handler(Agent(), InMemoryTaskStore(), AgentCard(name="test"))
routes = Starlette(routes=create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True))


async def app(scope, receive, send):
    has_token = (b"authorization", f"Bearer {sys.argv[2]}".encode()) in scope["headers"]
    await (routes if has_token else PlainTextResponse("Who?", 401))(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), lifespan="off")
