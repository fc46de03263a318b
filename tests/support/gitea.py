"""A real Gitea on loopback, and what people do on it. `olga` is the operator, `pat` can write and `sam` cannot."""

import itertools
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from support.fams import git
from support.loops import wait_until

FORGES = Path(__file__).parents[2] / ".venv/forges"
PROGRAM = shutil.which("gitea", path=FORGES / "gitea/bin")
PASSWORD = "made-up-password"
_CONFIG = """\
RUN_USER = {user}
WORK_PATH = {home}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$16
[api]
MAX_RESPONSE_ITEMS = 3
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Server:
    def __init__(self, url):
        self.url, self.numbers, self._http = (
            url,
            itertools.count(1),
            httpx2.Client(trust_env=False, timeout=60),
        )

    def ask(self, who, method, path, **body):
        return self._http.request(
            method, f"{self.url}/api/v1/{path}", json=body or None, auth=(who, PASSWORD)
        )

    def call(self, who, method, path, /, **body):
        answer = self.ask(who, method, path, **body)
        assert answer.is_success, (path, answer.status_code, answer.text)
        return answer.json() if answer.content else None

    def is_up(self):
        with suppress(httpx2.TransportError):
            return self.ask("boss", "GET", "version").is_success

    def token(self, *scopes):
        return self.call("olga", "POST", "users/olga/tokens", name=f"t{next(self.numbers)}", scopes=scopes)[
            "sha1"
        ]


@contextmanager
def running(home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = subprocess.check_output(["id", "-un"], text=True).strip()
    (config := home / "app.ini").write_text(_CONFIG.format(user=user, home=home, port=port))
    terms = {
        "env": {"HOME": str(home), "USER": user, "PATH": os.defpath},
        "cwd": home,
        "stdout": subprocess.DEVNULL,
    }
    admin = f"admin user create --admin --username boss --password {PASSWORD} --email boss@example.org"
    for words in ("migrate", admin):
        subprocess.run([PROGRAM, "-c", config, *words.split()], check=True, **terms)
    with subprocess.Popen([PROGRAM, "-c", config, "web"], **terms) as process:
        try:
            wait_until((server := Server(f"http://127.0.0.1:{port}")).is_up)
            for name in ("olga", "pat", "sam"):
                about = {"username": name, "email": f"{name}@example.org", "password": PASSWORD}
                server.call("boss", "POST", "admin/users", must_change_password=False, **about)
            yield server
        finally:
            process.kill()


class Repo:
    """One of `boss`'s, with `main` protected."""

    variable, settings = "GITEA_TOKEN", ""

    def __init__(self, server, checkout):
        name = f"shop{next(server.numbers)}"
        self.server, self._at, self.url = server, f"repos/boss/{name}", f"{server.url}/boss/{name}.git"
        server.call("boss", "POST", "user/repos", name=name, default_branch="main")
        for each in ("olga", "pat"):
            self._call("boss", "PUT", f"collaborators/{each}", permission="write")
        git(checkout, "push", "-q", self.url_for("boss"), "HEAD:refs/heads/main")
        self._call(
            "boss",
            "POST",
            "branch_protections",
            rule_name="main",
            enable_push=True,
            enable_push_whitelist=True,
            push_whitelist_usernames=["boss"],
        )
        self.token, self._labels = server.token("write:repository", "read:issue"), {}

    def _call(self, who, method, path, /, **body):
        return self.server.call(who, method, f"{self._at}/{path}", **body)

    def url_for(self, who):
        return self.url.replace("://", f"://{who}:{PASSWORD}@")

    def issue(self, title, body="", *, label="", blocked_by=(), by="pat"):
        number = self._call(by, "POST", "issues", title=title, body=body)["number"]
        if label and label not in self._labels:
            self._labels[label] = self._call("pat", "POST", "labels", name=label, color="#00aabb")["id"]
        if label:
            self._call("pat", "POST", f"issues/{number}/labels", labels=[self._labels[label]])
        owner, repo = self._at.split("/")[1:]
        for each in blocked_by:
            self._call("pat", "POST", f"issues/{number}/dependencies", index=each, owner=owner, repo=repo)
        return number

    def edit(self, number, **fields):
        self._call("boss", "PATCH", f"issues/{number}", **fields)

    def is_open(self, number):
        return self._call("pat", "GET", f"issues/{number}")["state"] == "open"

    def pulls(self):
        """Oldest first."""
        return self._call("pat", "GET", "pulls?state=all&sort=oldest")

    def head(self, ref):
        return git("/", "ls-remote", self.url, f"refs/heads/{ref}").partition("\t")[0]

    def _caught_up(self, number):
        """It moves the pull request's own ref some time after a push."""
        head = self.head(self._call("pat", "GET", f"pulls/{number}")["head"]["ref"])
        wait_until(lambda: git("/", "ls-remote", self.url, f"refs/pull/{number}/head").startswith(head))

    def review(self, number, *lines, body="", verdict="COMMENT", by="pat"):
        """Each of `lines` is a path, a number and a text. A number below zero is that of a removed line."""
        self._caught_up(number)
        comments = [
            {"path": p, "body": text, "new_position" if n > 0 else "old_position": abs(n)}
            for p, n, text in lines
        ]
        event = {"APPROVE": "APPROVED"}.get(verdict, verdict)
        self._call(by, "POST", f"pulls/{number}/reviews", event=event, body=body, comments=comments)

    def say(self, number, text, by="pat"):
        self._call(by, "POST", f"issues/{number}/comments", body=text)

    def status(self, commit, state, description="", name="ci"):
        self._call("pat", "POST", f"statuses/{commit}", state=state, context=name, description=description)

    def merge(self, number, how="squash", **more):
        """It refuses while it is still checking whether it can."""
        self._caught_up(number)
        how = {"Do": how, **more}
        wait_until(
            lambda: self.server.ask("boss", "POST", f"{self._at}/pulls/{number}/merge", **how).is_success
        )
