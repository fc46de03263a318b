"""Every tool. Importing a module of tools is what declares them."""

from famtui.server import evidence, memory, priming, team, tools
from famtui.server.declaring import TOOLS

__all__ = ["TOOLS", "evidence", "memory", "priming", "team", "tools"]
