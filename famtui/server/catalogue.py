"""Every tool. Importing a module of tools is what declares them."""

from famtui.server import evidence, memory, priming, team, tools
from famtui.server.declaring import TOOLS

__all__ = ["TOOLS", "evidence", "memory", "priming", "team", "tools"]

READ_ONLY = ("peek", "seen", "inbox", "show", "thread", "sent", "session_read", "who_has", "prime", "whoami")
"""Whatever their arguments, they change nothing. A client need not ask before it calls one."""
