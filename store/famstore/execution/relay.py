"""Lends the terminal to a confined job through a pty of its own, so it can't type into the operator's shell."""

import os
import select
import termios
import tty
from contextlib import ExitStack, suppress

from famstore.disk import files
from famstore.execution.executor import start, wait
from famstore.execution.job import Finished, Job

_LOOK_EVERY = 0.1


def hand_over(job: Job) -> Finished:
    with ExitStack() as held:
        ours, its = os.openpty()
        held.callback(os.close, ours)
        termios.tcsetattr(its, termios.TCSANOW, mode := termios.tcgetattr(0))
        termios.tcsetwinsize(ours, termios.tcgetwinsize(0))
        try:
            child = held.enter_context(start(job, stdin=its, stdout=its, stderr=its, start_new_session=True))
        finally:
            os.close(its)
        held.callback(termios.tcsetattr, 0, termios.TCSAFLUSH, mode)
        tty.setraw(0, termios.TCSANOW)
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while (ready := select.select([0, ours], [], [], _LOOK_EVERY)[0]) or child.poll() is None:
                termios.tcsetwinsize(ours, termios.tcgetwinsize(0))
                for source in ready:
                    if not (data := os.read(source, 2**16)):
                        raise OSError
                    files.write_all(1 if source == ours else ours, data)
        if not wait(child, patience=5):
            child.kill()
    return Finished(child.returncode)
