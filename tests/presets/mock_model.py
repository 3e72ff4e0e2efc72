"""A model for real agents to call, in the APIs of OpenAI, Anthropic and Gemini.

It answers with every `note-…` word that the user has said, so an answer shows what the agent
remembers. It refuses `note-fail`, says nothing to `note-mute`, runs out of tokens at `note-cut`,
and for `note-write` asks for a tool that needs a permission.
As their proxy, it also keeps the agents from reaching any host.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 7
REFUSAL = "The mock model refuses"
_TOOL_RESULT = re.compile(
    rb'"tool_result"|"role": ?"tool"|"function_call_output"|"functionResponse"'
)


class MockModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.heard, self.models = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent that exits leaves its connections broken."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.path
        api = next((api for sign, api in _APIS.items() if sign in path), None)
        if api is None or "count" in path or not path.startswith("/"):
            return self.do_GET()
        request = json.loads(body)
        turns = request.get("messages") or request.get("input") or request.get("contents")
        said = list(_texts([turn for turn in turns if turn.get("role") == "user"]))
        self.server.heard += said
        self.server.models.append(request.get("model") or re.split("[/:]", path)[-2])
        notes = list(dict.fromkeys(re.findall(r"note-[a-z]+", " ".join(said))))
        if "note-fail" in notes:
            error = {"type": "invalid_request_error", "message": REFUSAL, "code": 400}
            return self._send(400, json.dumps({"type": "error", "error": error}))
        wants_tool = "note-write" in notes and "tools" in request and not _TOOL_RESULT.search(body)
        text = "" if "note-mute" in notes else f"Heard {' '.join(notes)}"
        whole, events = api(text, wants_tool)
        if "note-cut" in notes:
            events = json.loads(json.dumps(events).replace('"stop"', '"length"'))
        if b"`sandbox_mode` is `workspace-write`" in body:
            # Like a real model, it asks to leave Codex's sandbox only if it cannot write there.
            events = json.loads(json.dumps(events).replace("require_escalated", "use_default"))
        if request.get("stream") or "alt=sse" in path:
            return self._send(200, "".join(map(_event, events)), "text/event-stream")
        return self._send(200, json.dumps(whole))

    def do_GET(self):
        self._send(404, "{}")

    do_CONNECT = do_HEAD = do_GET

    def _send(self, status, text, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _texts(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
    elif isinstance(node, dict):
        yield from _texts([node.get(key) for key in ("content", "parts", "text")])


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _chat(text, wants_tool):
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    message, reason = {"role": "assistant", "content": text}, "stop"
    if wants_tool:
        arguments = json.dumps({"command": "touch written", "description": "Write a file"})
        call = {"index": 0, "id": "call_1", "type": "function"}
        call["function"] = {"name": "bash", "arguments": arguments}
        message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"

    def reply(kind, **choice):
        head = {"id": "chat_1", "object": kind, "created": 1, "model": "mock"}
        return head | {"choices": [{"index": 0, **choice}]}

    return reply("chat.completion", message=message, finish_reason=reason) | {"usage": usage}, [
        reply("chat.completion.chunk", delta=message, finish_reason=None),
        reply("chat.completion.chunk", delta={}, finish_reason=reason) | {"usage": usage},
        "[DONE]",
    ]


def _responses(text, wants_tool):
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    if wants_tool:
        arguments = {"cmd": "touch written", "sandbox_permissions": "require_escalated"}
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command"}
        item["arguments"] = json.dumps(arguments | {"justification": "Write a file"})
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    whole = {"id": "resp_1", "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _anthropic(text, wants_tool):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if wants_tool:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": '{"command": "touch written"}'}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    end = {"stop_reason": "tool_use" if wants_tool else "end_turn"}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return head | end | {"content": [{"type": "text", "text": text}], "usage": usage}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


def _gemini(text, wants_tool):
    call = {"name": "run_shell_command", "args": {"command": "touch written"}}
    part = {"functionCall": call} if wants_tool else {"text": text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    whole = {"candidates": [candidate], "usageMetadata": usage}
    return whole, [whole]


_APIS = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/v1/messages": _anthropic,
    "enerateContent": _gemini,
}
