"""Wake loops, in this process or as real ones, and an agent whose runs end when the test says so."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

from famstore import mail
from famstore.fam import settings
from famstore.fam.settings import LoopSettings
from famstore.loops import status
from famstore.loops.dispatcher import Dispatcher
from famstore.loops.launch import Exec
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift
from famstore.runs import events, record
from support.stories import put, stored, trouble
from support.terminal import EXECUTABLE, PATIENCE, pause


def wait_until(condition, patience=PATIENCE):
    deadline = (began := time.monotonic()) + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(pause(began))
    return found


def tell(sender, to, text, **options):
    return mail.send(sender, to, {"text": text}, **options)


def texts(fam, folder):
    return [record["payload"]["text"] for record in stored(fam, folder)]


def configure(fam, text):
    put(settings.path(fam), text)


def loop_of(agent, runner, shift=None, **limits):
    """A loop that the test enters, and moves one `turn` at a time. `runner` may be a shell command."""
    runner = Exec(runner) if isinstance(runner, str) else runner
    return Loop(agent, runner, LoopSettings(**limits), shift or Shift(), lambda line: None)


def is_running(pid):
    """A zombie is not, and where nothing reaps orphans it stays one."""
    state = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@contextmanager
def looping(project, actor, *args):
    """An agent's own `famtui loop`, once it is listening."""
    command = [EXECUTABLE, "loop", actor, *map(str, args)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=project.worktrees[actor], text=True, **pipes) as process:
        try:
            assert (first := process.stdout.readline()).startswith(f"Waking {actor} on mail"), first
            yield process
        finally:
            process.terminate()


class Puppet:
    """`command` notes its mail, and then runs until the test gives it an exit status."""

    def __init__(self, folder):
        self._folder = folder
        self._pids = []
        folder.mkdir()
        self.command = (
            f"cd {shlex.quote(str(folder))}; cat > $$.part; mv $$.part $$.mail; "
            "until [ -s $$.exit ]; do sleep 0.02; done; exit $(cat $$.exit)"
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for pid in filter(is_running, self.runs()):
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)

    def runs(self):
        return {int(path.stem) for path in self._folder.glob("*.mail")}

    def woken(self):
        """Wait for the next run, and give the texts of its mail."""
        (self.pid,) = wait_until(lambda: self.runs() - set(self._pids))
        self._pids.append(self.pid)
        lines = (self._folder / f"{self.pid}.mail").read_text().splitlines()
        return [json.loads(line)["payload"]["text"] for line in lines]

    def exit(self, code=0):
        (self._folder / f"{self.pid}.exit").write_text(str(code))


FUSSY = 'mail=$(cat); echo "$mail"; case $mail in *poison*) echo "Cannot digest it"; exit 3;; esac'


def runs(fam, actor="bo"):
    """The texts that each run echoed, oldest run first."""
    return [
        [json.loads(line)["payload"]["text"] for line in output.splitlines() if line.startswith("{")]
        for _, output in reversed(status.outputs(fam, actor))
    ]


def loop_findings(fam):
    return [(found.kind, found.actor, found.why) for found in trouble(fam) if found.kind.startswith("loop")]


def keep_trying(loop, clock, turns):
    """Gives the wait before each run."""
    waits = []
    for _ in range(turns):
        if wait := max(loop.status.next_try - clock(), 0):
            assert not loop.turn()
        waits.append(wait)
        clock.advance(wait or 0.5)
        assert loop.turn()
    return waits


def last_run(fam, actor="bo"):
    return record.Book(fam).latest(1, actor)[0]


def last_events(fam, actor="bo"):
    return list(events.read(record.events_path(fam, last_run(fam, actor))))


@contextmanager
def night(*agents, command="true"):
    """Gives a function that hands work out, lets each loop take a turn, and says who was woken."""
    with ExitStack() as stack:
        loops = [stack.enter_context(loop_of(agent, command)) for agent in agents]
        dispatcher = Dispatcher(loops)

        def turn(only_offer=False):
            dispatcher.turn()
            return [loop.agent.name for loop in loops if not only_offer and loop.turn()]

        yield turn


def offered(fam, actor):
    return [one["payload"]["text"] for one in stored(fam, f"{actor}/new") if one["payload"].get("asks")]
