"""Stand-ins for other machines: each has its own network, processes and folders, and a real sshd.

None can see this machine's home, temporary folder or checkout. It needs Linux, root and OpenSSH's server.
"""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

SSHD, PATH = "/usr/sbin/sshd", "/usr/bin:/bin"
_HIDDEN = ("/tmp", "/var/tmp", "/home", "/run", "/dev/shm", "/mnt", f"/{Path(__file__).resolve().parts[1]}")
_START = """
set -e
ip link set lo up
mount --bind {folder}/disk /mnt
for each in {hidden}; do [ $each = /mnt ] || [ $each = /root ] || mount -t tmpfs none $each; done
mount --bind /mnt/home /root
{more}
mkdir -p /run/sshd && touch /mnt/up
while :; do sleep 1000 & wait; done
"""
_SERVER = "HostKey /mnt/host_key\nAuthorizedKeysFile /mnt/key.pub\nStrictModes no\nUsePAM no\nPidFile none\n"


def can_start() -> bool:
    has_tools = all(map(shutil.which, (SSHD, "ssh", "unshare", "nsenter", "ip", "bwrap", "/usr/bin/python3")))
    return has_tools and os.geteuid() == 0


class Box:
    """ssh reaches it through a pipe to its sshd, so nothing on this machine's own network is touched."""

    def __init__(self, folder: Path, key: Path, more: str = "") -> None:
        """`more` is a script that changes it before it starts."""
        self.name, self.folder, self.home, self._more = folder.name, folder, folder / "disk/home", more
        self.home.mkdir(parents=True, exist_ok=True)
        shutil.copy(key, folder / "disk/host_key")
        shutil.copy(f"{key}.pub", folder / "disk/key.pub")
        (folder / "disk/sshd_config").write_text(_SERVER)
        self.start()

    def start(self) -> None:
        (up := self.folder / "disk/up").unlink(missing_ok=True)
        script = _START.format(folder=self.folder, hidden=" ".join(_HIDDEN), more=self._more)
        apart = (
            "setpriv",
            "--pdeathsig=KILL",
            "unshare",
            "--net",
            "--mount",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
        )
        self._holder = subprocess.Popen(
            [*apart, "sh", "-c", script],
            env={"PATH": f"{PATH}:/usr/sbin"},
            cwd="/",
            stderr=subprocess.DEVNULL,
        )
        while not up.exists():
            if self._holder.poll() is not None:
                raise RuntimeError(f"{self.name} did not start.")
            time.sleep(0.01)
        self.pid = int(Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children").read_text())
        self.reconnect()

    def run(self, script: str) -> str:
        entering = ("nsenter", "--target", str(self.pid), "--net", "--mount", "--pid", "sh", "-c", script)
        return subprocess.run(
            entering, env={"PATH": f"{PATH}:/usr/sbin", "HOME": "/root"}, text=True, capture_output=True
        ).stdout

    def cut_off(self) -> None:
        """Its connections hang, and no new one is made until `reconnect`."""
        (self.folder / "pid").write_text("0")
        self.run("pkill -STOP sshd")

    def reconnect(self) -> None:
        (self.folder / "pid").write_text(str(self.pid))

    def kill(self) -> None:
        """As if its power had gone."""
        (self.folder / "pid").write_text("0")
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self._holder.wait()


class Boxes(list[Box]):
    """With `bin` first on PATH, ssh knows them by name."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._key, self.bin = folder, folder / "key", folder / "bin"
        self.bin.mkdir(parents=True)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._key], check=True)
        (folder / "known_hosts").write_text(f"* {Path(f'{self._key}.pub').read_text()}")
        entering = (
            f"exec nsenter --target $(cat {folder}/%h/pid) --net --mount --pid "
            f'sh -c "{SSHD} -i -f /mnt/sshd_config; true"'  # nsenter would stop if its own child were stopped
        )
        (folder / "config").write_text(
            f"User root\nIdentityFile {self._key}\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
            f"ProxyCommand sh -c '{entering}'\n"
        )
        (self.bin / "ssh").write_text(
            f'#!/bin/sh\nexec {shutil.which("ssh", path=PATH)} -F {folder}/config "$@"\n'
        )
        (self.bin / "ssh").chmod(0o755)

    def add(self, name: str, more: str = "") -> Box:
        self.append(Box(self._folder / name, self._key, more))
        return self[-1]

    def __enter__(self) -> "Boxes":
        return self

    def __exit__(self, *_: object) -> None:
        for box in self:
            box.kill()
