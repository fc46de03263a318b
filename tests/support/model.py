"""A scripted model on loopback, which speaks the APIs of all three programs.

Each program has a script: a list of turns, or of functions that give one. Each request of its main conversation
takes the next, and an empty script says "Done.".

    {"text": "Done."}
    {"tool": "Bash", "args": {"command": "ls"}}     or "input", for a free-form tool
    {"error": 429, "body": {...}, "headers": {...}}
    {"events": [...]}                               these events as they are, for an error inside a 200

With "repeat", a turn stays at the head. A request that offers no tools, for a title, a route or a summary, gets a
stock answer. Every answer reports 100 tokens in and 10 out.
"""

import itertools
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_IN, TOKENS_OUT = 100, 10
_USAGE = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
_ids = itertools.count(1)


def _anthropic(turn, request, path):
    number = next(_ids)
    if "tool" in turn:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn["tool"], "input": turn["args"]}
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(turn["args"])}
    else:
        block = {"type": "text", "text": turn["text"]}
        empty, delta = {"text": ""}, {"type": "text_delta", "text": turn["text"]}
    stop = {"stop_reason": "tool_use" if "tool" in turn else "end_turn", "stop_sequence": None}
    head = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "usage": _USAGE,
    }
    if not request.get("stream"):
        return head | stop | {"content": [block]}
    return [
        {"type": "message_start", "message": head | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": _USAGE},
        {"type": "message_stop"},
    ]


def _openai(turn, request, path):
    number = next(_ids)
    if "tool" in turn:
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "namespace": "functions"}
        item |= {"name": turn["tool"], "input": turn["input"]}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": turn["text"]}],
        }
    usage = _USAGE | {"total_tokens": TOKENS_IN + TOKENS_OUT}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{number}"}},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _google(turn, request, path):
    part = (
        {"functionCall": {"name": turn["tool"], "args": turn["args"]}}
        if "tool" in turn
        else {"text": turn["text"]}
    )
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    answer = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": TOKENS_IN + TOKENS_OUT},
    }
    return [answer] if "stream" in path else answer


_APIS = {
    "/messages": ("claude", _anthropic),
    "/responses": ("codex", _openai),
    "generatecontent": ("gemini", _google),
}


def _stock(request):
    if request.get("generationConfig", {}).get("responseMimeType") != "application/json":
        return {"text": "A summary."}
    route = {"complexity_reasoning": "-", "complexity_score": 1, "reasoning": "-", "model_choice": "flash"}
    return {"text": json.dumps(route | {"next_speaker": "user"})}


def _objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)


def _conversation(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


def _offers_tools(request):
    extra = [item.get("tools") for item in request.get("input", []) if isinstance(item, dict)]
    return any("name" in each for each in _objects([request.get("tools"), extra]))


class Model:
    def __init__(self):
        self.port = self.answers = 0
        self.requests = defaultdict(list)
        """Each program's main requests, since its script was last set."""
        self.faults = []
        """What an improviser raised. Its program sees only a dropped connection."""
        self._scripts = defaultdict(list)
        self._improvisers = {}
        self._lock = threading.RLock()
        self.start()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.model, self._server.handle_error = self, lambda *_: None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        """Connections are refused until it is started again."""
        self._server.shutdown()
        self._server.server_close()

    def play(self, program, *turns):
        with self._lock:
            self._scripts[program], self.requests[program] = list(turns), []

    def improvise(self, program, turns):
        """Each of its runs takes the turns that a new generator gives, and then ends."""
        self._improvisers[program] = (
            turn for _ in itertools.count() for turn in itertools.chain(turns(), [{"text": "Done."}])
        )

    def heard(self, program):
        """All the text in the conversation of its latest request."""
        parts = _objects(_conversation(self.requests[program][-1]))
        return "\n".join(text for each in parts for text in each.values() if isinstance(text, str))

    def take(self, program, request):
        with self._lock:
            self.answers += 1
            script = self._scripts[program]
            head = script[0] if script else {"text": "Done."}
            repeats = isinstance(head, dict) and head.get("repeat")
            if not _offers_tools(request):
                return head if repeats and "error" in head else _stock(request)
            self.requests[program].append(request)
            del script[: 0 if repeats else 1]
        if program in self._improvisers:
            try:
                return next(self._improvisers[program])
            except Exception as error:
                self.faults.append(error.__cause__ or error)
                raise
        return head() if callable(head) else head


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, answer, headers=None):
        if isinstance(answer, list):
            events = (
                (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
                for e in answer
            )
            kind, data = "text/event-stream", "".join(events).encode()
        else:
            kind, data = "application/json", json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self._send(426 if self.headers.get("upgrade") else 404, {})  # 426 sends Codex from WebSocket to SSE

    do_HEAD = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = self.path.partition("?")[0].lower()
        if path.endswith(("count_tokens", ":counttokens")):
            return self._send(200, {"input_tokens": TOKENS_IN, "totalTokens": TOKENS_IN})
        for program, answer in (api for ending, api in _APIS.items() if path.endswith(ending)):
            turn = self.server.model.take(program, request)
            if "error" in turn:
                return self._send(turn["error"], turn.get("body", {}), turn.get("headers"))
            return self._send(200, turn.get("events") or answer(turn, request, path))
        return self._send(404, {})
