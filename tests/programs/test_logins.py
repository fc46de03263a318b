"""A made-up login that has run out, a local server whose refresh tokens work once, and two agents at once."""

import json
import time
from pathlib import Path

import pytest

from support.fams import contents
from support.logins import FILES, jwt, log_in
from support.network import certificate, company_proxy
from support.night import Agent, operator, with_makefile
from support.project import Project
from support.stories import put

pytestmark = pytest.mark.usefixtures("confined")
HOSTS = {"claude": "platform.claude.com", "codex": "auth.openai.com", "gemini": "oauth2.googleapis.com"}


class Tokens:
    """Google's refresh token stays the same. The others' is spent by its first use."""

    def __init__(self, program):
        self.program, self.renewals, self.spent_twice, self.access = program, 0, 0, jwt(86400)

    @property
    def current(self):
        return f"made-up-refresh-{self.renewals * (self.program != 'gemini')}"

    def __call__(self, host, path, headers, body):
        if not (host == HOSTS[self.program] and path.endswith("/token")):
            return (200, {"expires_in": 3600, "scope": ""}) if "tokeninfo" in path else (404, {})
        if self.current.encode() not in body:
            self.spent_twice += 1
            return 400, {"error": "invalid_grant"}
        self.renewals += 1
        time.sleep(1)  # so that the other agent asks meanwhile
        return 200, {
            "access_token": self.access,
            "id_token": self.access,
            "refresh_token": self.current,
            "expires_in": 86400,
            "scope": "user:inference user:profile",
        }


@pytest.mark.parametrize("program", HOSTS)
def test_it_is_renewed_once_and_the_operator_stays_logged_in(repo, model, monkeypatch, program):
    project, home = Project(with_makefile(repo), f"ada:{program},bo:{program}"), Path.home()
    log_in(program, lasting=-60)
    login, tokens = home / FILES[program], Tokens(program)
    before = json.loads(login.read_text())
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.delenv(name)
    put(home / ".gemini/trustedFolders.json", json.dumps({str(repo.parent): "TRUST_FOLDER"}))
    authority, own = certificate(HOSTS[program], "api.anthropic.com", "chatgpt.com", "*.googleapis.com")
    project.worktrees[program] = project.worktrees["ada"]
    model.play(program, *[Agent(project, model, program).shell(f"cat ~/{FILES[program]}")] * 2)
    with company_proxy(tokens, own) as proxy:
        for name, value in {
            "HTTPS_PROXY": f"http://{proxy.host}",
            "SSL_CERT_FILE": authority,
            "NODE_EXTRA_CA_CERTS": authority,
        }.items():
            monkeypatch.setenv(name, str(value))
        operator(project, "send", "ada,bo", "Go")
        screen = operator(project, "loop", "--all", "--max-total", 2)[1]
    now = login.read_text()
    assert (
        tokens.renewals == 1 or program == "gemini",
        tokens.spent_twice,
        tokens.current in now,
        tokens.access in now,
    ) == (
        True,
        0,
        True,
        True,
    ), (screen, proxy.asked)
    assert set(json.loads(now)) >= set(before)
    assert [
        name for name, data in contents(project.root).items() if b"made-up-refresh" in (data or b"")
    ] == []
    assert "another-service" not in json.dumps(model.requests)
    # The scripted model does not speak the API that Gemini CLI uses with a login.
    assert program == "gemini" or [len(project.ids(f"{name}/cur")) for name in ("ada", "bo")] == [1, 1], (
        screen
    )
