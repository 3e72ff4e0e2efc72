"""A graph of one node that asks the mock model, and a check of the key, for `langgraph dev`."""

import json
import os
from urllib.request import urlopen

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def check_key(headers):
    if headers.get(b"x-api-key") != os.environ["TOKEN"].encode():
        raise Auth.exceptions.HTTPException(401, "Who?")
    return "tester"


def ask(state):
    said = [message.content for message in state["messages"] if message.type == "human"]
    if "note-ask" in said[-1]:
        interrupt("Which one?")
    request = {"model": "mock", "messages": [{"role": "user", "content": text} for text in said]}
    with urlopen(
        f"{os.environ['MODEL_URL']}/v1/chat/completions", json.dumps(request).encode()
    ) as it:
        text = json.load(it)["choices"][0]["message"]["content"]
    content = [{"type": "text", "text": text}] if "note-c" in said[-1] else text
    return {"messages": [{"role": "assistant", "content": content}]}


graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
