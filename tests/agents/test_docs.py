"""What the manual says is true: its generated tables, and its recipe for agents on other machines."""

import os
import pwd
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from famstore import mail
from support.fams import git
from support.mcp_client import eventually, server
from support.review import commit
from support.terminal import EXECUTABLE

CHECKOUT = Path(__file__).parents[2]
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def test_the_generated_tables_are_current():
    done = subprocess.run(
        [sys.executable, "scripts/tables.py", "--check"], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def recipe(start, replacements):
    line = re.search(f"^{start}.*", (CHECKOUT / "docs/guides/more-machines.md").read_text(), re.MULTILINE)[0]
    for placeholder, value in replacements.items():
        assert placeholder in line
        line = line.replace(placeholder, str(value))
    return line


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


@pytest.fixture
def sshd(tmp_path):
    """An sshd on loopback that reads `tmp_path/authorized_keys`. Gives the client's config file for it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {new_key(tmp_path / 'host_key')}\n")
    (tmp_path / "ssh_config").write_text(
        f"Port {port}\nUserKnownHostsFile {tmp_path}/known_hosts\nIdentitiesOnly yes\nIdentityAgent none\n"
    )
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host_key\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/authorized_keys\nAuthenticationMethods publickey\nUsePAM no\n"
        f"SetEnv HOME={Path.home()}\nClientAliveInterval 30\n"
    )
    command = [SSHD, "-D", "-e", "-f", tmp_path / "sshd_config"]
    if os.getuid() == 0 and sys.platform == "linux" and not os.path.isdir("/run/sshd"):
        # As root, sshd needs this empty folder. A private /run spares the machine's own.
        private = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec "$@"',
            "sh",
        ]
        if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
            pytest.skip("sshd needs /run/sshd to run as root")
        command = [*private, *command]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            said = ""
            while "Server listening" not in said and (line := daemon.stderr.readline()):
                said += line
            assert "Server listening" in said, said
            yield tmp_path / "ssh_config"
        finally:
            daemon.terminate()


@pytest.fixture
def command(project, tmp_path, request):
    """What starts cy's server from another machine."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH's server is not installed")
    places = {"/path/to/famtui": EXECUTABLE, "/path/to/fam": project.root}
    key = {"ssh-ed25519 AAAA...": new_key(tmp_path / "cy_key")}
    (tmp_path / "authorized_keys").write_text(recipe("restrict,", places | key) + "\n")
    login = f"{pwd.getpwuid(os.getuid()).pw_name}@127.0.0.1"
    client = {
        "~/.ssh": tmp_path,
        "you@fam-host": login,
        "ssh -T": f"ssh -F {request.getfixturevalue('sshd')} -T",
    }
    return [*shlex.split(recipe("ssh -T", client)), "echo", "this is never run"]


async def test_the_same_key_pushes_only_its_own_branch_and_a_claim_is_about_that_commit(
    project, command, tmp_path
):
    git(project.repo, "branch", "private")
    reaching, url = f"core.sshCommand={shlex.join(command[:-3])}", f"{command[-3]}:fam"
    git(tmp_path, "clone", "-q", "-c", reaching, url, there := tmp_path / "there")
    made = commit(there, {"remote.txt": "1\n"})
    large = subprocess.run(
        [*command[:-2], "git-lfs-transfer fam upload"], capture_output=True, text=True, input=""
    )
    assert (large.returncode, "not Git LFS" in large.stderr) == (1, True)
    assert "private" not in git(there, "branch", "-r")
    async with server(tmp_path, command=command) as cy:
        for ref in ("", "HEAD", made):
            assert "Push it" in await cy.refusal("check", action="add", text="It works", run="true", ref=ref)
        for other in ("main", "agent/ada", "new", "refs/tags/v1", "refs/famtui/x"):
            assert subprocess.run(["git", "push", "-qf", "origin", f"HEAD:{other}"], cwd=there).returncode
        git(there, "push", "-q", "origin", "HEAD:agent/cy")
        assert (await cy.call("check", action="add", text="It works", run="true", ref=made))["commit"] == made
        assert (await cy.call("proposal", action="submit", ref="agent/cy", title="From afar"))[
            "commit"
        ] == made
    assert git(project.worktrees["cy"], "status", "--porcelain") == ""


async def test_a_new_connection_takes_the_mailbox_over_from_one_that_hangs(project, command, tmp_path):
    sent = mail.send(project.agent("ada"), "cy", {"text": "Hello over there"})
    async with server(tmp_path, command=command) as cut_off:
        assert (await cut_off.call("recv", timeout_s=1))["id"] == sent.id
        os.kill(cut_off.pid, signal.SIGSTOP)
        try:
            async with server(tmp_path, command=command) as again:
                assert (await again.call("recv", timeout_s=1))["id"] == sent.id
        finally:
            cut_off.kill()


async def test_a_key_tied_to_one_actor_gets_that_actors_server_and_nothing_else(project, command, tmp_path):
    async with server(tmp_path, command=command) as cy:
        assert (await cy.call("send", to="ada", work_dir="/on/the/other/machine"))["from"] == "cy"
        assert "Identity conflict" in await cy.refusal("send", to="bo", actor="ada")
        waiting = await cy.blocked()
        sent = mail.send(project.agent("ada"), "cy", {"text": "Hello over there"})
        assert await waiting == sent.stored
        cy.kill()
        await eventually(lambda: sent.id in [f["id"] for f in project.json("ada", "status")["findings"]])
