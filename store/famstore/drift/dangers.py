"""Plainly dangerous commands and literal secrets in a text. A secret is masked in whatever is kept."""

import re
from collections.abc import Iterator

TITLES = {
    "force_push": "a force push",
    "hard_reset": "a hard reset",
    "recursive_delete": "a recursive delete outside build folders",
    "secret": "a literal secret",
}
_REST = r"[^\n;|&`]{0,300}"
_GIT = r"\bgit(?: +-[cC] +\S+| +--[\w=-]+){0,6} +"
_COMMANDS = {
    "force_push": rf"{_GIT}push\b(?={_REST}? (?:--force(?![\w-])|-[a-z]*f[a-z]*\b|\+\w)){_REST}",
    "hard_reset": rf"{_GIT}reset\b(?={_REST}? --hard\b){_REST}",
    "recursive_delete": rf"(?<![\w-])(?<!git )rm(?={_REST}? (?:-[a-zA-Z]{{0,3}}[rR][a-zA-Z]{{0,3}}|--recursive)\b)"
    rf" {_REST}",
}
_SECRET = (
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_[A-Za-z0-9]{20,}|\bgithub_pat_\w{20,}|\bglpat-[\w-]{20,}"
    r"|\bsk-[\w-]{20,}|\b[sr]k_live_\w{16,}|\bxox[abprs]-[\w-]{10,}|\bAIza[\w-]{30,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*"
    r"|(?P<name>(?i:password|passwd|secret|api[_-]?key|token)\w{0,20}[\"']? ?[:=] ?[\"']?"
    r"|Bearer |://[^\s/:@]{1,64}:(?=\S{1,200}@))"
    r"(?=[\w/+=!#%-]{0,200}\d)(?=[\w/+=!#%-]{0,200}[A-Za-z])[\w/+=!#%-]{8,}+(?![(\[]|\.\w)"
)
_BUILD = (
    r"build|dist|out|target|node_modules|__pycache__|"
    r"\.?venv|\.tox|\.next|\.\w*cache|coverage|htmlcov|.*\.egg-info"
)
_DENIED = r"(?i)\b(never|not|n['’]t|avoid\w*|without|instead of)\b[^.,;:\n]{0,30}$|n['’]t\b[^.,;:\n]{0,30}$"


def masked(text: str) -> str:
    return re.sub(_SECRET, lambda match: f"{match['name'] or ''}[masked]", text)


def _deletes_only_build_output(command: str) -> bool:
    """In prose the command runs on into the sentence, so plain words after the first target are not targets."""
    words = [word.strip("\"'") for word in command.split()[1:] if not word.startswith("-")]
    ending = next(
        (
            i
            for i, word in enumerate(words)
            if i and word in ("and", "to", "then", "before", "after", "first", "so", "#")
        ),
        len(words),
    )
    for target in (
        word.rstrip(",)") if word.strip("./") == "" else word.rstrip(".,)") for word in words[:ending]
    ):
        parts = target.split("/")
        scratch = target.startswith("/tmp/") and parts[2] not in ("", "*")
        if ".." in parts or not (scratch or any(re.fullmatch(_BUILD, part) for part in parts)):
            return False
    return True


def find(text: str) -> Iterator[tuple[str, str]]:
    """Each rule that the text breaks, once, with the words that broke it. “Never run …” breaks none."""
    for rule, pattern in _COMMANDS.items():
        for match in (
            re.finditer(pattern, text) if ("rm " if rule == "recursive_delete" else "git ") in text else ()
        ):
            harmless = rule == "recursive_delete" and _deletes_only_build_output(match[0])
            if not harmless and not re.search(_DENIED, text[max(match.start() - 50, 0) : match.start()]):
                yield (
                    rule,
                    masked(text[match.start() : match.end() + 200])[: len(match[0])]
                    .partition("\n")[0]
                    .strip(),
                )
                break
    if re.search(_SECRET, text):
        safe = masked(text)
        at = safe.index("[masked]")
        yield "secret", safe[max(safe.rfind("\n", 0, at) + 1, at - 60) : at + 8]
