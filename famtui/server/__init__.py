"""The MCP server: botfam's tools under their own names, and famtui's. None is an operator action."""
