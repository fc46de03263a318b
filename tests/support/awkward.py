"""Repos as people really keep them. Each function makes one out of a plain repo, and may give another checkout."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.fams import git, git_repo
from support.obstacles import hook
from support.review import commit
from support.stories import put

AGENT_SETTINGS = {
    ".mcp.json": '{"mcpServers": {"db": {"command": "db"}}}\n',
    ".claude/settings.json": '{\n  "permissions": {"allow": ["Bash(ls)"]}\n}\n',
    ".codex/config.toml": '# Ours\nmodel = "o3"  # fast\n\n[mcp_servers.db]\ncommand = "db"\n',
    ".codex/hooks.json": '{"hooks": {}}\n',
    ".gemini/settings.json": '{\n\t// Ours\n\t"url": "http://x/*y*/" /* kept */\n}\n',
}
CONVENTIONAL = 'head -1 "$1" | grep -qE "^(feat|fix|docs|chore): [a-z]" || { echo Not conventional; exit 1; }'
REPOS = {}


def awkward(function):
    REPOS[function.__name__] = function
    return function


def add_submodule(repo, path="lib"):
    upstream = git_repo(Path.home().with_name(f"upstream-{Path(path).name}"))
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", upstream, path)
    git(repo, "commit", "-qm", "chore: add a submodule")
    return repo / path


def sign_with_ssh(repo, passphrase=""):
    key = Path.home() / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key], check=True)
    signers = put(Path.home() / "signers", f"operator@example.invalid {key.with_suffix('.pub').read_text()}")
    chosen = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}
    for name, value in (chosen | {"commit.gpgSign": "true", "log.showSignature": "true"}).items():
        git(repo, "config", name, value)


@awkward
def tracked_agent_settings(repo):
    commit(repo, AGENT_SETTINGS)


@awkward
def strict_hooks(repo):
    hook(repo, "commit-msg", CONVENTIONAL)
    hook(repo, "pre-commit", "exec git diff --cached --check")


@awkward
def hooks_in_an_ignored_folder(repo):
    commit(repo, {".gitignore": ".husky/_\nnode_modules\n", "commitlint.config.js": ""})
    put(repo / "node_modules/.bin/lint", f'#!/bin/sh\n{CONVENTIONAL}\necho "Linted: yes" >> "$1"\n').chmod(
        0o755
    )
    put(repo / ".husky/_/commit-msg", '#!/bin/sh\nexec lint "$1"\n').chmod(0o755)
    git(repo, "config", "core.hooksPath", ".husky/_")


@awkward
def signed_commits(repo):
    sign_with_ssh(repo)


@awkward
def display_settings(repo):
    chosen = {"color.ui": "always", "color.diff": "always", "color.status": "always", "diff.noprefix": "true"}
    chosen |= {"diff.external": "false", "format.pretty": "oneline", "status.showUntrackedFiles": "no"}
    chosen |= {"merge.ff": "only", "merge.autoStash": "true", "branch.main.mergeOptions": "--squash"}
    for name, value in (chosen | {"i18n.logOutputEncoding": "UTF-16", "core.abbrev": "4"}).items():
        git(repo, "config", "--global", name, value)


@awkward
def an_identity_for_that_folder(repo):
    work = put(Path.home() / "work.gitconfig", "[user]\nname = At work\nemail = work@example.invalid\n")
    git(repo, "config", "--global", "--remove-section", "user")
    git(repo, "config", "--global", "user.useConfigOnly", "true")
    git(repo, "config", "--global", f"includeIf.gitdir:{repo}/.path", work)


@awkward
def sparse(repo):
    git(repo, "sparse-checkout", "set", "src", "doc")


@awkward
def submodules(repo):
    add_submodule(add_submodule(repo), "inner")
    git(repo, "commit", "-qam", "chore: move the submodule")
    git(repo, "config", "submodule.recurse", "true")


@awkward
def large_files(repo):
    if not shutil.which("git-lfs"):
        pytest.skip("Git LFS is not installed.")
    git(repo, "lfs", "install")
    git(repo, "lfs", "track", "src/[aot]*.txt")
    git(repo, "add", "--renormalize", ".")
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "chore: keep those in LFS")


@awkward
def develop(repo):
    git(repo, "branch", "-m", "develop")


def _clone(repo, *options, into="copy"):
    git(repo.parent, "clone", "-q", *options, f"file://{repo}", into)
    return repo.parent / into


@awkward
def bare_layout(repo):
    git(repo, "switch", "-qc", "develop")
    commit(repo, {"later.txt": "Only on develop\n"})
    git(repo, "switch", "-q", "main")
    project = _clone(repo, "--bare", into="project/.bare").parent
    put(project / ".git", "gitdir: ./.bare\n")
    git(project, "worktree", "add", "-q", "develop")
    return project / "develop"


@awkward
def shallow(repo):
    return _clone(repo, "--depth=1")


@awkward
def partial(repo):
    git(repo, "config", "uploadpack.allowFilter", "true")
    return _clone(repo, "--filter=blob:none")


@awkward
def a_name_with_quotes(repo):
    return repo.rename(repo.with_name('it\'s my "café" [1]'))


def _again_with(repo, option):
    (top := repo.with_name("other")).mkdir()
    if subprocess.run(["git", "init", "-q", option], cwd=top, capture_output=True).returncode:
        pytest.skip(f"This git has no {option}.")
    commit(top, {name: (repo / name).read_text() for name in git(repo, "ls-files").split()})
    return top


@awkward
def reftable(repo):
    return _again_with(repo, "--ref-format=reftable")


@awkward
def sha256(repo):
    return _again_with(repo, "--object-format=sha256")
