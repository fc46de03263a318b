"""Which forge a repo's remote is, the token for it, and git's way there."""

import os
import re
import shutil
from base64 import b64encode
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from famstore import git
from famstore.errors import Refused
from famstore.execution import Finished, Job, executor
from famstore.execution.job import in_shell
from famstore.fam import registry, settings
from famstore.fam.handles import Fam
from famstore.fam.settings import ForgeSettings, Settings
from famstore.forge import github
from famstore.forge.client import Client, Forbidden, Unreachable
from famstore.forge.gitea import Gitea
from famstore.forge.interface import Forge
from famstore.programs import FORGE_TOKENS, MASK
from famstore.text import listed, one_line

_GITHUB = ("github.com", "www.github.com", "ssh.github.com")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CONFIG = "`famtui config` opens the settings."
_PASSING = (
    r"could not resolve|failed to connect|connection (refused|reset|timed|closed)|error: 5\d\d|unreachable"
)


def _parts(url: str) -> SplitResult:
    """Git's short form for SSH has no scheme."""
    try:
        return urlsplit(re.sub(r"^([^/:]+):(?!//)/?", r"ssh://\1/", url))
    except ValueError:
        return urlsplit("")


def _origin(parts: SplitResult) -> str:
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
    return origin.removesuffix(":443" if parts.scheme == "https" else ":80")


def _place(name: str, url: str, chosen: ForgeSettings) -> tuple[str, str]:
    """The forge's web address, and the repo's owner and name."""
    parts = _parts(url)
    path = parts.path.rstrip("/").removesuffix(".git")
    found = re.fullmatch(r"(?:(.*)/)?(\w[\w.-]*/\.*[\w-][\w.-]*)", path, re.A)
    if not found or not (parts.hostname or chosen.url):
        raise Refused(
            f"The remote {name} is not a repo on a forge.", remedy=f"Set forge.remote or forge.url. {_CONFIG}"
        )
    if chosen.url or parts.hostname in _GITHUB:
        return chosen.url or "https://github.com", found[2]
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK:
        raise Refused(
            f"The remote {name} is plain HTTP, where others could read the token.",
            remedy=f"Set forge.url to the forge's address. {_CONFIG}",
        )
    return _origin(parts) + (found[1] or "") if parts.scheme in (
        "http",
        "https",
    ) else f"https://{parts.hostname}", found[2]


def _kind(web: str, chosen: ForgeSettings) -> str:
    """A forge is asked what it is without the token, since that says which token it may have."""
    if chosen.kind or _parts(web).hostname in _GITHUB:
        return "github" if chosen.kind in ("", "github") else "gitea"
    with closing(Client(f"{web}/api/v1")) as client:
        try:
            client.get("version", dict, "ask which forge it is")
            return "gitea"
        except Unreachable as refusal:
            raise Unreachable(refusal.cause, remedy="If its address is another, set forge.url.") from None
        except Refused as refusal:
            if isinstance(refusal, Forbidden) and "Only signed in user" in refusal.cause:
                return "gitea"
    raise Refused(
        f"famtui can't tell which forge {web} is.", remedy=f'Set forge.kind to "github" or "gitea". {_CONFIG}'
    )


def _token(top: Path, kind: str, chosen: Settings) -> str:
    names, command = FORGE_TOKENS[kind], chosen.forge.token_command
    if command.strip():
        finished = executor.run(Job(in_shell(command), top, 60, executor.forge_tokens()))
        if finished.code:
            said = one_line(finished.err, 200) or f"It exited with status {finished.code}."
            raise Forbidden(f"forge.token_command failed: {said}", remedy=_CONFIG)
        source, token = "forge.token_command", finished.out.strip()
    else:
        given = ((name, os.environ.get(name, "").strip()) for name in names)
        source, token = next((each for each in given if each[1]), ("", ""))
    if not source:
        example = ', such as "gh auth token"' * (kind == "github")
        raise Forbidden(
            "famtui has no token for the forge.", remedy=f"Set {names[0]}, or forge.token_command{example}."
        )
    if not re.fullmatch(r"[!-~]{1,4096}", token):
        raise Forbidden(f"{source} does not give a token.", remedy="It must give one word, and nothing else.")
    if shared := [name for name in chosen.sandbox.env if os.environ.get(name, "").strip() == token]:
        raise Forbidden(
            f"sandbox.env gives the forge's token to the agents, as {listed(shared)}.",
            remedy="Use another token for one of the two.",
        )
    return token


class Remote:
    """Close it after use. With `expected`, it refuses to be any other repo than that."""

    def __init__(self, fam: Fam, expected: str = "") -> None:
        chosen, self.top = settings.load(fam), registry.operator_checkout(fam).top
        for problem in (*chosen.problems_in.get("", ()), *chosen.problems_in.get("forge", ())):
            raise Refused(f"A setting is wrong, so no forge is asked. {problem}", remedy=_CONFIG)
        self.name = chosen.forge.remote
        if self.name not in (known := git.run(self.top, "remote").split()):
            remedy = (
                f"It has {listed(known)}: set forge.remote." if known else "Add one with `git remote add`."
            )
            raise Refused(f"The repo has no remote {one_line(self.name, 70)}.", remedy=remedy)
        web, repo = _place(self.name, git.run(self.top, "remote", "get-url", "--", self.name), chosen.forge)
        self.address = f"{web}/{repo}"
        if expected and expected.lower() != self.address.lower():
            raise Refused(
                f"The pull request is in {expected}, and {self.name} is now {self.address}.",
                remedy="Set forge.remote or forge.url to where it is.",
            )
        kind = _kind(web, chosen.forge)
        self._token, self._web = _token(self.top, kind, chosen), web
        self._scope = "the scope " + ("repo" if kind == "github" else "write:repository")
        if kind == "github":
            is_public = _parts(web).hostname in _GITHUB
            api = "https://api.github.com" if is_public else f"{web.removesuffix('/api/v3')}/api/v3"
            self.forge: Forge = github.GitHub(Client(api, self._token, github.HEADERS), repo)
        else:
            self.forge = Gitea(Client(f"{web}/api/v1", self._token), repo)

    def close(self) -> None:
        self.forge.client.close()

    def _url(self, *, to_push: bool) -> str:
        return git.run(self.top, "remote", "get-url", *["--push"] * to_push, "--", self.name)

    def _git(self, what: str, command: str, *arguments: str) -> Finished:
        """The token is for HTTP to the forge's own address. Elsewhere git logs in as it does for the operator."""
        origin, given = _origin(_parts(self._web)), [os.environ.get("GIT_CONFIG_PARAMETERS", "")]
        login = b64encode(f"x-access-token:{self._token}".encode()).decode()
        is_http = _parts(self._url(to_push="push" in (command, *arguments))).scheme.startswith("http")
        for key, value in is_http * (
            ("extraHeader", ""),
            ("extraHeader", f"Authorization: Basic {login}"),
            ("followRedirects", "false"),
        ):
            given.append("'" + f"http.{origin}/.{key}={value}".replace("'", "'\\''") + "'")
        env = {"GIT_CONFIG_PARAMETERS": " ".join(given).strip()}  # git 2.30 has no GIT_CONFIG_COUNT
        quiet = (
            "maintenance.auto=false",
            "push.followTags=false",
            "push.recurseSubmodules=no",
            f"remote.{self.name}.mirror=false",
        )
        done = git.attempt(
            self.top,
            command,
            *arguments,
            env=env,
            settings=quiet,
            timeout=git.CHECKOUT_TIMEOUT,
        )
        if done.code:
            said = re.sub(r"(?<=://)[^/@\s]+@|(?m:^remote: *)", "", f"{done.err}\n{done.out}")
            said = said.replace(self._token, MASK).replace(login, MASK)
            refusal = git.failure(f"Git could not {what}", Finished(done.code, "", said))
            if re.search(r"error: 40[13]|could not read Username|Authentication failed", said) and is_http:
                raise Forbidden(
                    refusal.cause, remedy=f"Give the token {self._scope}, and its owner the right to push."
                )
            raise Unreachable(refusal.cause) if re.search(_PASSING, said, re.I) else refusal
        return done

    def _fetch(self, source: str, target: str) -> str:
        quietly = (
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-prune",
            "--refmap=",
        )
        self._git(f"fetch {source}", "fetch", *quietly, "--", self.name, f"+{source}:{target}")
        return git.run(self.top, "rev-parse", f"{target}^{{commit}}")

    def head_of(self, ref: str) -> str:
        """Empty if the forge has no such ref."""
        listing = self._git(f"ask {self.name} for {ref}", "ls-remote", "--", self.name, ref).out
        return next((line.split()[0] for line in listing.splitlines() if line.split()[1:] == [ref]), "")

    def fetch_trunk(self, branch: str) -> str:
        return self._fetch(f"refs/heads/{branch}", f"refs/remotes/{self.name}/{branch}")

    def fetch(self, ref: str, keep_under: str) -> str:
        """Its commit is kept under a ref of its own."""
        commit = self._fetch(ref, passing := f"{keep_under}/fetched")
        git.run(self.top, "update-ref", f"{keep_under}/{commit}", commit)
        with suppress(Refused):
            git.run(self.top, "update-ref", "-d", passing)
        return commit

    def check_may_push(self, commit: str, branch: str) -> None:
        trying = ("--dry-run", "--force", "--", self.name, f"{commit}:refs/heads/{branch}")
        self._git("push", "push", *trying)

    def _run_the_hook(self, refs: str) -> None:
        """Under git, `pre-push` would inherit the token. So would git-lfs, which is run afterwards instead."""
        hook = self.top / git.run(self.top, "rev-parse", "--git-path", "hooks/pre-push", hooks=True)
        if hook.is_file() and os.access(hook, os.X_OK):
            words = [*in_shell('exec "$@"'), "sh", str(hook), self.name, self._url(to_push=True)]
            done = executor.run(
                Job(words, self.top, git.CHECKOUT_TIMEOUT, {"GIT_LFS_SKIP_PUSH": "1"}, refs.encode())
            )
            if done.code:
                raise git.failure("Your pre-push hook refused", done)

    def push(self, commit: str, branch: str, replacing: str) -> None:
        """Only if the branch is still at `replacing`, or is not there if that is empty."""
        ref = f"refs/heads/{branch}"
        self._run_the_hook(f"{commit} {commit} {ref} {replacing or '0' * len(commit)}\n")
        if shutil.which("git-lfs") and git.uses_lfs(self.top, commit):
            self._git("push the large files", "lfs", "push", self.name, commit)
        self._git(
            f"push to {branch}",
            "push",
            "--quiet",
            f"--force-with-lease={ref}:{replacing}",
            "--",
            self.name,
            f"{commit}:{ref}",
        )
