"""A team's scheduler and workers, started as Dask's own docs say."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from support.project import Project
from support.stories import put
from support.workers import add_settings, await_states, check, serving, workers


def test_checks_go_only_to_its_workers_that_offer_a_slot_and_cannot_read_their_key(repo, boxes, tmp_path):
    from distributed import Security

    project, made = Project(repo), Security.temporary()
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tls://127.0.0.1:{free.getsockname()[1]}"
    add_settings(
        project.fam, f'[cluster]\nscheduler = "{address}"\ntls = {{ ca = "team.pem", cert = "team.pem" }}'
    )
    with ExitStack() as held:
        shown = Path(held.enter_context(TemporaryDirectory()))  # as /etc would be
        pem = put(shown / "team.pem", made.tls_client_cert + made.tls_client_key)
        put(tmp_path / "theirs/.config/famtui/settings.toml", f'sandbox.read = ["{shown}"]')
        put(shown / "notice", "Readable\n")

        def dask(*words):
            tls = (word for flag in ("--tls-ca-file", "--tls-cert", "--tls-key") for word in (flag, pem))
            command = [
                Path(sys.executable).with_name("dask"),
                *words,
                *tls,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            env = {"HOME": str(tmp_path / "theirs"), "PATH": "/usr/bin:/bin"}
            held.callback((child := held.enter_context(subprocess.Popen(command, env=env))).kill)
            return child

        held.enter_context(serving(project.fam, cluster="out of reach"))
        assert "no file" in workers(project.fam)["cluster"].problem
        put(project.fam.own / "team.pem", pem.read_text())
        dask("scheduler", "--protocol", "tls", "--port", address.rpartition(":")[2])
        dask("worker", address, "--name", "others", "--no-nanny")
        dask("worker", address, "--name", "ours", "--no-nanny", "--nthreads", "3", "--resources", "famtui=2")
        await_states(project.fam, ours="ready")
        found = check(project, f"cat {shown}/notice {pem}")
        assert (found.worker, "Readable" in found.output, "PRIVATE" in found.output) == ("ours", True, False)
        assert {name: each.slots for name, each in workers(project.fam).items()} == {"ours": 2}
