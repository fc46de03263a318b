"""`isolated.py NPM_FOLDER [PYTEST_ARGUMENT...]`: run the real-program tests where they can reach nothing.

They get a network namespace with only loopback, an empty environment, and a folder outside the system's temporary
one, where Codex's sandbox may write. It needs Linux, and root or user namespaces.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from tempfile import TemporaryDirectory

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def enter(programs: str, arguments: list[str]) -> None:
    tools = {name: shutil.which(name) for name in ("node", "git", "make", "sh", "unshare")}
    if lacking := [name for name, path in tools.items() if not path]:
        sys.exit(f"The real-program tests need {', '.join(lacking)}.")
    bins = os.path.join(os.path.abspath(programs), "node_modules", ".bin")
    path = dict.fromkeys([bins, *(os.path.dirname(tool) for tool in tools.values() if tool)])
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    environment = {"PATH": os.pathsep.join(path), "FAMTUI_TEST_PROGRAMS": bins}
    os.execvpe("unshare", [*unshare, sys.executable, __file__, "--inside", *arguments], environment)


def inside(arguments: list[str]) -> int:
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with TemporaryDirectory(prefix="famtui-", dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        return subprocess.call([sys.executable, "-m", "pytest", f"--basetemp={folder}/t", *arguments])


if sys.argv[1] == "--inside":
    sys.exit(inside(sys.argv[2:]))
enter(sys.argv[1], sys.argv[2:])
