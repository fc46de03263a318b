"""Who is calling. Every source of identity that is present must agree, and there is no default.

The sources are the worktree, the environment, an MCP server's first call, and the actor that this
conversation first wrote as. Refusals describe them without naming a variable or a flag, so that they teach
an agent no way around the check. This prevents accidents; it is not authentication.
"""

import os
from pathlib import Path

from msgspec import Struct

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import gate, repo, roots
from famstore.fam.handles import GRANT, Agent, Fam, Operator, Writer
from famstore.fam.names import OPERATOR
from famstore.programs import CONVERSATION_IDS
from famstore.text import one_line

_WORDING = {
    "worktree": "this is {}'s worktree",
    "environment": "this process was started as {}",
    "argument": "the call names {}",
    "conversation": "this conversation has written as {}",
    "outer conversation": "a conversation around it has written as {}",
    "server": "this server is {}'s",
}


class Identity(Struct, frozen=True):
    fam: Fam
    sources: dict[str, str]
    at_terminal: bool = False

    def reasons(self, joined_by: str = ", and ") -> str:
        claims = (_WORDING[source].format(one_line(name, 64)) for source, name in self.sources.items())
        return joined_by.join(claims) or "this is a person's terminal, outside any agent's worktree"

    @property
    def conflict(self) -> str | None:
        return (
            f"Identity conflict: {self.reasons(', but ')}." if len(set(self.sources.values())) > 1 else None
        )

    def require_agreement(self) -> None:
        if self.conflict:
            raise Refused(self.conflict, remedy="Work as yourself, from your own worktree.")

    def as_json(self) -> Json:
        fam = self.fam
        about = {"actor": self.require_name(), "sources": self.sources, "conflict": self.conflict}
        return about | {"fam": fam.name, "root": str(fam.root), "roster": fam.roster}

    @property
    def name(self) -> str | None:
        """Whose mailbox a read shows. In a conflict, the process's own rather than the folder's."""
        return next(reversed(self.sources.values()), OPERATOR if self.at_terminal else None)

    def require_name(self) -> str:
        if self.name is None:
            raise Refused(
                "This process has no identity in the fam.",
                remedy="Work from your own worktree. If you have none, ask the operator to set one up.",
            )
        return self.name


def _conversations(fam: Fam) -> list[Path]:
    """A person's shell can carry a stray id, and hands it to every agent started there.

    So an id is no conversation at their terminal, nor under another program than the one that makes such ids.
    """
    needs_marker = os.isatty(0) or gate.in_agent_program()
    ids = (
        os.environ.get(variable, "")
        for variable, marker in CONVERSATION_IDS.items()
        if os.environ.get(marker) or not needs_marker
    )
    return [fam.own / "conversations" / os.fsencode(value).hex()[-200:] for value in ids if value]


def identify(fam: Fam, *, actor: str | None = None, serving: bool = False) -> Identity:
    """What each source says. An MCP server outlives conversations, and is never the operator."""
    bound = () if serving else (repo.read_line(path) for path in _conversations(fam))
    claims = {
        "worktree": fam.checkout.actor(fam.roster) if fam.checkout else None,
        "environment": os.environ.get("COLLAB_ACTOR"),
        "argument": actor,
        **dict(zip(("conversation", "outer conversation"), filter(None, bound), strict=False)),
    }
    sources = {source: name for source, name in claims.items() if name}
    return Identity(fam, sources, at_terminal=not serving and gate.at_terminal())


def _ambiguous(name: str) -> Refused:
    return Refused(
        f"This is a terminal in {name}'s worktree, so the author could be {name} or the operator.",
        remedy=f"The operator writes from the main checkout or the console, and {name} with its tools.",
    )


def as_agent(fam: Fam, *, actor: str | None = None, serving: bool = False) -> Agent:
    """The handle of the agent that this process is. `actor` must agree with every other source."""
    identity = identify(fam, actor=actor, serving=serving)
    identity.require_agreement()
    name = identity.require_name()
    if name.lower() == OPERATOR:
        if not identity.sources:
            raise Refused(
                "This is an agent's command.", remedy="To try it as one, set COLLAB_ACTOR to its name."
            )
        raise Refused("The name operator is the human's, and no agent's.", remedy="Work as yourself.")
    if identity.at_terminal and list(identity.sources) == ["worktree"]:
        raise _ambiguous(name)
    if fam.found_by == roots.BY_FLAG:
        raise Refused("An agent writes only in the fam of its own worktree.", remedy="Work from there.")
    roots.check_same_fam(fam)
    fam.check_member(name)

    def bind_conversation() -> None:
        for path in _conversations(fam):
            if not files.exists(path):
                fam.write(path, name.encode())

    return Agent(GRANT, fam, name, None if serving else bind_conversation)


def as_own_loop(fam: Fam, actor: str | None) -> Agent:
    """Away from the operator's terminal, naming an actor is no proof of being it.

    A loop outlives conversations, and the shell that starts it may hold the id of one that is long over.
    """
    agent = as_agent(fam, serving=not gate.in_agent_program())
    if actor not in (None, agent.name):
        raise Refused(
            f"You are {agent.name}, and can run only your own loop.", remedy="Leave it to the operator."
        )
    return agent


def on_behalf_of(operator: Operator, actor: str) -> Agent:
    """The handle for a loop that the operator starts."""
    if actor.lower() == OPERATOR:
        raise Refused("The operator is a person, and has no loop.", remedy="Name an agent.")
    return Agent(GRANT, operator.fam, operator.fam.check_member(actor))


def as_caller(fam: Fam, *, piped: bool = False) -> Writer:
    """An agent if any source names one, else the operator if this is a person's terminal."""
    sources, is_at_terminal = identify(fam).sources, gate.at_terminal(piped=piped)
    if is_at_terminal and list(sources) == ["worktree"]:
        raise _ambiguous(sources["worktree"])
    return gate.as_operator(fam, piped=piped) if is_at_terminal and not sources else as_agent(fam)


def conversations_of(fam: Fam, actor: str) -> list[Path]:
    """The records that tie conversations to an actor."""
    folder = fam.own / "conversations"
    return [folder / name for name in files.names(folder) if repo.read_line(folder / name) == actor]
