"""A stand-in for GitHub on loopback. Each request and reply is checked against GitHub's description of its API.

It has the same handles for a test as `gitea.Repo`.
"""

import itertools
import json
import os
import re
import subprocess
import threading
import traceback
from base64 import b64encode
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jsonschema

from support.fams import git
from support.gitea import FORGES

DESCRIPTION = FORGES / "api.github.com.json"
_WHEN, _PAGE, _REPO = "2026-01-01T00:00:00Z", 3, "/repos/{owner}/{repo}"


@cache
def _described():
    return json.loads(DESCRIPTION.read_bytes())


def _resolved(part):
    while "$ref" in part:
        names, part = part["$ref"].split("/")[1:], _described()
        for name in names:
            part = part[name]
    return part


def _plain(schema):
    """As JSON Schema, which says `nullable` in another way."""
    schema = dict(_resolved(schema))
    for key in {"items", "additionalProperties"} & {k for k, v in schema.items() if isinstance(v, dict)}:
        schema[key] = _plain(schema[key])
    for key in {"oneOf", "anyOf", "allOf"} & schema.keys():
        schema[key] = list(map(_plain, schema[key]))
    if "properties" in schema:
        schema["properties"] = {name: _plain(each) for name, each in schema["properties"].items()}
    return {"anyOf": [schema, {"type": "null"}]} if schema.pop("nullable", False) else schema


def _filled(schema, given):
    """`given`, with a value for all else that the schema requires."""
    schema = _resolved(schema)
    if given is ... and schema.get("nullable"):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return _filled(
            next(
                (c for c in choices if isinstance(given, dict) and "properties" in _resolved(c)), choices[0]
            ),
            given,
        )
    if isinstance(given, list):
        return [_filled(schema["items"], each) for each in given]
    if isinstance(given, dict) or (given is ... and schema.get("type") == "object"):
        wanted = dict.fromkeys(schema.get("required", ()), ...) | ({} if given is ... else given)
        return {name: _filled(schema["properties"][name], value) for name, value in wanted.items()}
    usual = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}
    return given if given is not ... else schema.get("enum", [usual.get(schema.get("type"))])[0]


@cache
def _json_of(template, method, code=None):
    """The schema of an operation's request, or of its reply with that code; and a validator for it."""
    operation = _described()["paths"][template][method]
    part = _resolved(operation["responses"][code] if code else operation["requestBody"])
    schema = part["content"]["application/json"]["schema"]
    return schema, jsonschema.Draft4Validator(_plain(schema))


def _check_query(template, method, query):
    known = {
        each["name"]: each for each in map(_resolved, _described()["paths"][template][method]["parameters"])
    }
    for name, value in query.items():
        schema = _plain(known[name]["schema"])
        jsonschema.validate(
            int(value) if schema.get("type") == "integer" else value, schema, jsonschema.Draft4Validator
        )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        repo, body = self.server.repo, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with repo.lock:
                code, headers, data = repo.answer(self.command, urlsplit(self.path), self.headers, body)
        except Exception:
            repo.faults.append(traceback.format_exc())
            code, headers, data = 500, {}, b""
        if code:
            self.send_response(code)
            for name, value in (headers | {"Content-Length": len(data)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = _serve


class Repo:
    variable, token = "GH_TOKEN", "made-up-token-0123456789"

    def __init__(self, home, checkout):
        self.bare, self.lock, self._ids = home / "acme/shop.git", threading.RLock(), itertools.count(1000)
        self.faults, self.requests = [], []
        self.instead = lambda method, path: None
        """May give a code, headers and a body. With the code 0 the request is carried out, and gets no reply."""
        self._items, self._said, self._statuses, self.runs, self.logs, self._labels = (
            {},
            {},
            {},
            {},
            {},
            set(),
        )
        git(home, "clone", "-q", "--bare", checkout, self.bare)
        git(self.bare, "config", "http.receivepack", "true")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.repo, self.web = self, f"http://127.0.0.1:{self._server.server_port}"
        self.url, self.settings = f"{self.web}/acme/shop.git", '[forge]\nkind = "github"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        assert not self.faults, self.faults[0]

    def _serve_git(self, method, url, headers, body):
        if headers["Authorization"] != f"Basic {b64encode(f'x-access-token:{self.token}'.encode()).decode()}":
            return 401, {"WWW-Authenticate": "Basic"}, b""
        env = {
            "GIT_PROJECT_ROOT": str(self.bare.parents[1]),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
        }
        env |= {
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": headers["Content-Type"] or "",
        }
        env |= {"HTTP_CONTENT_ENCODING": headers["Content-Encoding"] or "", "PATH": os.defpath}
        self._follow_branches()
        served = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, data = served.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), data

    def answer(self, method, url, headers, body):
        if (other := self.instead(method, url.path)) and other[0]:
            self.requests.append((method, url.path, other[0]))
            return other[0], other[1], json.dumps(other[2]).encode()
        if url.path.startswith("/acme/shop.git/"):
            return self._serve_git(method, url, headers, body)
        found = self._serve_api(method, url, headers, body)
        self.requests.append((method, url.path, found[0]))
        return (0, {}, b"") if other else found

    def _serve_api(self, method, url, headers, body):
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}, b'{"message": "Bad credentials"}'
        path, query = url.path.removeprefix("/api/v3/repos/acme/shop"), dict(parse_qsl(url.query))
        route, act, named = next(
            (route, act, found.groups())
            for (verb, route), act in self._routes().items()
            if verb == method and (found := re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", route), path))
        )
        _check_query(template := _REPO + route, method.lower(), query)
        if body:
            _json_of(template, method.lower())[1].validate(json.loads(body))
        value, extra = act(*named, **(json.loads(body) if body else {})), {}
        if value is None:
            return 404, {}, b'{"message": "Not Found"}'
        if isinstance(value, tuple):
            return value
        if route == "/issues":
            value = [each for each in value if {"name": query["labels"]} in each["labels"]]
        if isinstance(value, list):
            page = int(query.get("page", 1))
            onward = f'<{self.web}/api/v3/repositories/1{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            value, extra = (
                value[(page - 1) * _PAGE : page * _PAGE],
                {"Link": onward} if value[page * _PAGE :] else {},
            )
        code = 201 if method == "POST" else 200
        schema, validator = _json_of(template, method.lower(), str(code))
        validator.validate(value := _filled(schema, value))
        extra["ETag"] = f'W/"{sha256(data := json.dumps(value).encode()).hexdigest()}"'
        return (304, extra, b"") if headers["If-None-Match"] == extra["ETag"] else (code, extra, data)

    def _routes(self):
        def said(kind):
            return lambda number: self._said.get((int(number), kind), [])

        def permission(name):
            return {"permission": "write" if name in ("olga", "pat") else "read"}

        return {
            ("GET", ""): lambda: {"full_name": "acme/shop"},
            ("GET", "/labels"): lambda: [{"name": name} for name in sorted(self._labels)],
            ("GET", "/issues"): lambda: [self._issue(n) for n in reversed(self._items) if self.is_open(n)],
            ("GET", "/issues/{issue_number}"): lambda n: (
                self._issue(int(n)) if int(n) in self._items else None
            ),
            ("GET", "/issues/{issue_number}/dependencies/blocked_by"): lambda n: [
                self._issue(each) for each in self._items[int(n)]["blocked_by"]
            ],
            ("GET", "/issues/{issue_number}/comments"): said("said"),
            ("GET", "/pulls"): lambda: self.pulls()[::-1],
            ("POST", "/pulls"): self._open,
            ("GET", "/pulls/{pull_number}"): lambda n: self._pull(int(n)),
            ("PATCH", "/pulls/{pull_number}"): lambda n, **fields: (
                self.edit(int(n), **fields) or self._pull(int(n))
            ),
            ("GET", "/pulls/{pull_number}/reviews"): said("reviews"),
            ("GET", "/pulls/{pull_number}/comments"): said("lines"),
            ("GET", "/commits/{ref}/status"): lambda ref: {
                "state": "pending",
                "statuses": [*self._statuses.get(ref, {}).values()],
            },
            ("GET", "/commits/{ref}/check-runs"): lambda ref: {"check_runs": self.runs.get(ref, [])},
            ("GET", "/check-runs/{check_run_id}/annotations"): lambda run: [],
            ("GET", "/actions/jobs/{job_id}/logs"): lambda job: (
                (302, {"Location": self.logs[job]}, b"") if job in self.logs else None
            ),
            ("GET", "/collaborators/{username}/permission"): permission,
        }

    def _shared(self, number):
        one = self._items[number]
        return {"number": number, "user": {"login": one["by"]}} | {
            key: one[key] for key in ("title", "body", "state")
        }

    def _issue(self, number):
        one, home = self._items[number], {"repository_url": f"{self.web}/api/v3/repos/acme/shop"}
        return (
            self._shared(number)
            | home
            | {"labels": one["labels"]}
            | ({"pull_request": {}} if "branch" in one else {})
        )

    def _follow_branches(self):
        for number, one in self._items.items():
            if "branch" in one and one["state"] == "open" and (head := self.head(one["branch"])):
                git(self.bare, "update-ref", f"refs/pull/{number}/head", one.update(head=head) or head)

    def _pull(self, number):
        self._follow_branches()
        one = self._items[number]
        ends = {
            "head": {"ref": one["branch"], "sha": one["head"]},
            "base": {"ref": "main", "sha": self.head("main")},
        }
        ending = {"merged_at": one.get("merge") and _WHEN, "merge_commit_sha": one.get("merge")}
        return self._shared(number) | ends | ending | {"html_url": f"{self.web}/acme/shop/pull/{number}"}

    def _open(self, head, base, title, body):
        if any(one.get("branch") == head and one["state"] == "open" for one in self._items.values()):
            return 422, {}, b'{"message": "Validation Failed", "errors": [{"message": "It already exists."}]}'
        self._items[number := self.issue(title, body, by="olga")]["branch"] = head
        return self._pull(number)

    def _add(self, number, kind, by, **fields):
        self._said.setdefault((number, kind), []).append(
            made := {"id": next(self._ids), "user": {"login": by}, **fields}
        )
        return made["id"]

    def url_for(self, who):
        return self.bare

    def issue(self, title, body="", *, label="", blocked_by=(), by="pat"):
        self._labels.update(filter(None, [label]))
        about = {"title": title, "body": body or None, "state": "open", "by": by, "blocked_by": blocked_by}
        self._items[number := len(self._items) + 1] = about | {"labels": [{"name": label}] * bool(label)}
        return number

    def edit(self, number, **fields):
        self._items[number] |= fields

    def is_open(self, number):
        return self._items[number]["state"] == "open"

    def pulls(self):
        with self.lock:
            return [self._pull(number) for number, one in self._items.items() if "branch" in one]

    def head(self, ref):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{ref}")

    def review(self, number, *lines, body="", verdict="COMMENT", by="pat"):
        with self.lock:
            state = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
            review, head = (
                self._add(number, "reviews", by, body=body, state=state.get(verdict, verdict)),
                self._pull(number)["head"]["sha"],
            )
            for path, line, text in lines:
                place = {"path": path, "original_line": abs(line), "side": "RIGHT" if line > 0 else "LEFT"}
                self._add(
                    number,
                    "lines",
                    by,
                    body=text,
                    pull_request_review_id=review,
                    original_commit_id=head,
                    **place,
                )

    def say(self, number, text, by="pat"):
        self._add(number, "said", by, body=text)

    def status(self, commit, state, description="", name="ci"):
        self._statuses.setdefault(commit, {})[name] = {
            "context": name,
            "state": state,
            "description": description,
        }

    def merge(self, number, how="squash"):
        with self.lock:
            head, trunk = self._pull(number)["head"]["sha"], self.head("main")
            steps = (
                git(self.bare, "rev-list", "--reverse", f"{trunk}..{head}").split()
                if how == "rebase"
                else [head]
            )
            made = trunk
            for each in steps:
                tree = git(self.bare, "merge-tree", "--write-tree", trunk, each)
                made = git(
                    self.bare,
                    "commit-tree",
                    tree,
                    "-p",
                    made,
                    *["-p", head] * (how == "merge"),
                    "-m",
                    "Merged",
                )
            git(self.bare, "update-ref", "refs/heads/main", made)
            self.edit(number, state="closed", merge=made)
            for each in re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?) #(\d+)", self._items[number]["body"]):
                self.edit(int(each), state="closed")
