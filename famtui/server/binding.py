"""Whose server this is. It is settled once, at start-up or by the first call, and never switched."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from famstore.errors import Refused
from famstore.fam import identity, roots
from famstore.fam.handles import Fam
from famstore.fam.identity import Identity
from famstore.loops import status
from famstore.mail.delivery import Receiver
from famstore.programs import LOOP_RUN


def _home_fam() -> Fam:
    """Claude Code may start a server anywhere, and then says where the project is."""
    try:
        fam = roots.open_fam()
        if fam.checkout and fam.checkout.actor(fam.roster):
            return fam
    except Refused:
        pass
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    return roots.open_fam(cwd=Path(project) if project else None)


class Binding:
    def __init__(self) -> None:
        self._receiver: Receiver | None = None
        self._lock = threading.Lock()
        with suppress(Refused):  # the first call may still say who this is, or will hear why not
            self.receiver(None, None)

    def fam(self, work_dir: str | None) -> Fam:
        if os.environ.get("COLLAB_ROOT") and os.environ.get("COLLAB_ACTOR"):
            work_dir = None
        if work_dir and not os.path.isdir(work_dir):
            raise Refused(f"There is no folder at {work_dir[:200]}.", remedy="Leave the folder out.")
        if work_dir:
            return roots.open_fam(cwd=Path(work_dir))
        return self._receiver.agent.fam if self._receiver else _home_fam()

    def identity(self, actor: str | None, work_dir: str | None) -> Identity:
        found = identity.identify(self.fam(work_dir), actor=actor, serving=True)
        return Identity(
            found.fam, found.sources | ({"server": self._receiver.agent.name} if self._receiver else {})
        )

    def receiver(self, actor: str | None, work_dir: str | None) -> Receiver:
        with self._lock:
            if self._receiver is None:
                self._receiver = Receiver(identity.as_agent(self.fam(work_dir), actor=actor, serving=True))
            elif actor or work_dir:
                self.identity(actor, work_dir).require_agreement()
                if self.fam(work_dir).root != self._receiver.agent.fam.root:
                    raise Refused("That folder belongs to another fam.", remedy="Work in your own worktree.")
            with suppress(Refused):  # a store that can't be written can still be read
                self._receiver.seat.take()
            return self._receiver

    def note_tools_listed(self) -> None:
        """A loop's proof that its program got the tools, for one that doesn't say."""
        if self._receiver and (run := os.environ.get(LOOP_RUN)):
            with suppress(Refused):
                status.note_served(self._receiver.agent, run)

    def close(self) -> None:
        if self._receiver:
            self._receiver.seat.leave()
