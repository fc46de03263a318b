"""The terminal gate, where the `Operator` handle is made.

It wants a terminal on stdin and no agent program's marker in the environment, since some give their
shell a pty. Nothing turns it off. It stops accidents; it does not authenticate anyone.
"""

import os

from famstore.errors import Refused
from famstore.fam import roots
from famstore.fam.handles import GRANT, Fam, Operator
from famstore.fam.names import OPERATOR
from famstore.programs import AGENT_MARKERS, BROKERED, LOOP_RUN


def in_agent_program() -> bool:
    return any(os.environ.get(marker) for marker in (*AGENT_MARKERS, BROKERED))


def is_agents() -> bool:
    """Whether an agent started this process, through its program or its loop."""
    return in_agent_program() or bool(os.environ.get(LOOP_RUN) or os.environ.get("COLLAB_ACTOR"))


def at_terminal(*, piped: bool = False) -> bool:
    """`piped` is for a command that reads its text from stdin, so that the terminal is on stderr."""
    return (os.isatty(0) and not in_agent_program()) or (piped and os.isatty(2) and not is_agents())


def check_terminal(*, piped: bool = False) -> None:
    if not at_terminal(piped=piped):
        where = "it was started by an agent program" if in_agent_program() else "this is not a terminal"
        raise Refused(
            f"This is for the human operator at a terminal, and {where}.",
            remedy="If you are an agent, write your closeout entry and hand back to the operator. "
            "`famtui status` shows the state of the fam.",
        )


def as_operator(fam: Fam, *, piped: bool = False) -> Operator:
    """The operator's handle, for a person at a terminal."""
    check_terminal(piped=piped)
    roots.check_same_fam(fam)
    return Operator(GRANT, fam, OPERATOR)
