"""The start of `famtui hook`. Most calls after a tool need no answer, and end here, before famtui is imported."""

import json
import os
import sys

from famstore.programs import LOOP_RUN, ONLY_READS

RAN = ("PostToolUse", "PostToolUseFailure", "AfterTool")
ASKS, VETOES = "PermissionRequest", "BeforeTool"
LONGEST = 16 * 2**20


def permission(behavior: str, words: str = "") -> str:
    decision = {"behavior": behavior} | ({"message": words} if words else {})
    return json.dumps({"hookSpecificOutput": {"hookEventName": ASKS, "decision": decision}})


def refusal(name: str, words: str) -> str:
    return permission("deny", words) if name == ASKS else json.dumps({"decision": "deny", "reason": words})


def _is_harmless(data: bytes) -> bool:
    """A loop judges its runs' commands from their streams."""
    try:
        event = json.loads(data)
        if event["hook_event_name"] not in RAN:
            return False
        if os.environ.get(LOOP_RUN):
            return True
        from famstore.drift import dangers

        return not any(dangers.in_command(event["tool_input"].get("command", "")))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def main() -> None:
    """In a loop's run, a question that can't be answered is denied, whatever the fault."""
    data = b"" if os.isatty(0) else sys.stdin.buffer.read(LONGEST + 1)
    answer = None
    try:
        if ONLY_READS not in os.environ and not _is_harmless(data):
            from famtui.hook import answers

            answer = answers.answer_to(data)
    finally:
        for name in (ASKS, VETOES) if answer is None and os.environ.get(LOOP_RUN) else ():
            if f'"{name}"'.encode() in data and b'"tool_response"' not in data:
                answer = refusal(name, "famtui could not ask the operator, so this is denied.")
        if answer:
            sys.stdout.buffer.write(answer.encode() + b"\n")
            sys.stdout.flush()
