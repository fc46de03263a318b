"""An agent's own commands: who it is, and its MCP server."""

import os
import sys
from collections.abc import Iterator

from famstore.errors import Refused
from famstore.fam import identity
from famstore.fam.handles import Fam
from famtui.cli.commands import Guard, check_writable, command, given_root, open_fam
from famtui.cli.output import Reply


@command(Guard.READ, "whoami", who=Guard.WRITE.value)
def whoami(fam: Fam) -> Reply:
    """Say who you are in this fam, and why."""
    found = identity.identify(fam)
    name = found.require_name()

    def text() -> Iterator[str]:
        if found.conflict:
            yield f"!! {found.conflict} Nothing can be sent or received from here."
        else:
            yield name
            yield f"  because {found.reasons()}"
        yield f"  in the fam {fam.name} at {fam.root}"

    return Reply(found.as_json(), text)


@command(Guard.NONE, "serve", reports=False)
def serve() -> None:
    """Run the MCP server on stdin and stdout. An agent program starts this."""
    from famtui.server.binding import Binding

    check_writable()
    if given_root():
        raise Refused("A server works only in the fam of its own worktree.", remedy="Start it from there.")
    if (asked := os.environ.get("SSH_ORIGINAL_COMMAND", "")).startswith("git-"):
        from famstore.execution import executor
        from famstore.team import remote

        sys.exit(
            executor.hand_over(remote.git_service(identity.as_agent(open_fam(), serving=True), asked)).code
        )
    binding = Binding()  # before the slow import, so that the agent shows as live at once
    from famtui.server.stdio import run

    run(binding)
