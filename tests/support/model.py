"""A scripted model on loopback, which speaks the APIs of all the programs.

Each program has a script: a list of turns, or of functions that give one. Each request of its main conversation
takes the next, and an empty script says "Done.".

    {"text": "Done."}
    {"tool": "Bash", "args": {"command": "ls"}}     or "input", for a free-form tool
    {"error": 429, "body": {...}, "headers": {...}}
    {"events": [...]}                               these events as they are, for an error inside a 200

With "repeat", a turn stays at the head. A request that offers no tools, for a title, a route or a summary, gets a
stock answer. An answer reports 100 tokens in and 10 out, or the model's `usage`, and has the model's `headers`.
"""

import itertools
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

TOKENS_IN, TOKENS_OUT = 100, 10
_LOGINS = ("x-api-key", "x-goog-api-key", "authorization")
_ids = itertools.count(1)


class Usage(NamedTuple):
    fresh: int = TOKENS_IN
    out: int = TOKENS_OUT
    cached: int = 0
    stored: int = 0

    @property
    def all_in(self):
        return self.fresh + self.cached + self.stored


class Bill(NamedTuple):
    model: str
    usage: Usage
    login: str
    """The key or token that the request came with."""


def _anthropic(turn, request, path, used):
    number, usage = next(_ids), {"input_tokens": used.fresh, "output_tokens": used.out}
    usage |= {"cache_read_input_tokens": used.cached, "cache_creation_input_tokens": used.stored}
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
        "usage": usage | {"output_tokens": 1} if request.get("stream") else usage,
    }
    if not request.get("stream"):
        return head | stop | {"content": [block]}
    return [
        {"type": "message_start", "message": head | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(turn, request, path, used):
    number = next(_ids)
    if "args" in turn:
        item = {"type": "function_call", "call_id": f"call_{number}", "namespace": turn["namespace"]}
        item |= {"name": turn["tool"], "arguments": json.dumps(turn["args"])}
    elif "tool" in turn:
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "namespace": "functions"}
        item |= {"name": turn["tool"], "input": turn["input"]}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": turn["text"]}],
        }
    usage = {"input_tokens": used.all_in, "output_tokens": used.out, "total_tokens": used.all_in + used.out}
    usage["input_tokens_details"] = {"cached_tokens": used.cached, "cache_write_tokens": used.stored}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{number}"}},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _chat(turn, request, path, used):
    head = {"id": f"chat_{(number := next(_ids))}", "created": 1, "model": request["model"]}
    said = {"role": "assistant", "content": turn.get("text")}
    if "tool" in turn:
        function = {"name": turn["tool"], "arguments": json.dumps(turn["args"])}
        said["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    usage = {
        "prompt_tokens": used.all_in,
        "completion_tokens": used.out,
        "total_tokens": used.all_in + used.out,
    }
    usage["prompt_tokens_details"] = {"cached_tokens": used.cached}
    end = {"index": 0, "finish_reason": "tool_calls" if "tool" in turn else "stop"}
    if not request.get("stream"):
        return head | {"object": "chat.completion", "choices": [end | {"message": said}], "usage": usage}
    head["object"] = "chat.completion.chunk"
    return [
        head | {"choices": [{"index": 0, "delta": said}]},
        head | {"choices": [end | {"delta": {}}], "usage": usage},
    ]


def _google(turn, request, path, used):
    part = (
        {"functionCall": {"name": turn["tool"], "args": turn["args"]}}
        if "tool" in turn
        else {"text": turn["text"]}
    )
    usage = {
        "promptTokenCount": used.all_in,
        "candidatesTokenCount": used.out,
        "cachedContentTokenCount": used.cached,
    }
    answer = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": used.all_in + used.out},
    }
    return [answer] if "stream" in path else answer


_APIS = {
    "/messages": ("claude", _anthropic),
    "/responses": ("codex", _openai),
    "/opencode/chat/completions": ("opencode", _chat),
    "/qwen/chat/completions": ("qwen", _chat),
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
        self.usage, self.headers, self.bills = Usage(), {}, []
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
            model, login = self.server.model, (self.headers[name] for name in _LOGINS)
            named = request.get("model") or path.rpartition("/")[2].partition(":")[0]
            model.bills.append(
                Bill(named, model.usage, next(filter(None, login), "").removeprefix("Bearer "))
            )
            return self._send(
                200, turn.get("events") or answer(turn, request, path, model.usage), model.headers
            )
        return self._send(404, {})
