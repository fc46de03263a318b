"""The agent programs by name, and how each marks the commands that it runs.

Each name here has a module of that name in `famtui.programs`.
"""

NATIVE = ("claude", "codex", "gemini")
ACP = "acp"
"""Any agent that speaks the Agent Client Protocol. Its `command` setting says which."""
NAMES = (*NATIVE, "opencode", "qwen", ACP)

AGENT_MARKERS = (
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "GEMINI_CLI",
    "OPENCODE",
    "QWEN_CODE",
    "CURSOR_AGENT",
    "ANTIGRAVITY_AGENT",
)
CONVERSATION_IDS = {
    "CLAUDE_CODE_SESSION_ID": "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID": "CODEX_THREAD_ID",
}
"""The variables that hold a conversation's id, each with its own program's marker."""

FORGE_TOKENS = {"github": ("GH_TOKEN", "GITHUB_TOKEN"), "gitea": ("GITEA_TOKEN",)}
"""No child inherits these, so no agent gets one."""

LOOP_RUN = "FAMTUI_LOOP_RUN"
"""Set for a program that a loop has woken, and so for its hooks and its server."""
BROKERED = "FAMTUI_BROKERED"
"""Set for a command that a run has passed out of its sandbox. It numbers the open file of values to mask."""
ONLY_READS = "FAMTUI_ONLY_READS"
"""Set for a run that drafts a plan. It can change nothing in the fam, and its hooks are silent."""
MASK = "[masked]"
