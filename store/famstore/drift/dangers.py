"""Plainly dangerous commands and literal secrets in a text. A secret is masked in whatever is kept."""

import re
from collections.abc import Iterator
from itertools import takewhile

from famstore.programs import MASK

TITLES = {
    "force_push": "a force push",
    "hard_reset": "a hard reset",
    "recursive_delete": "a recursive delete outside build folders",
    "secret": "a literal secret",
}
_GIT = r"\bgit(?: +-[cC] +\S+| +--[\w=-]+){0,6} +"
# In prose a command runs on into its sentence, so it also ends at punctuation and at a joining word.
_JOINING = (
    "after and as because before but first if instead now once or rather since so then to when which while"
)
_ARGUMENTS = (
    rf"(?P<arguments>(?:(?<!\w[.,:!?]) +(?!(?:{_JOINING.replace(' ', '|')})\b(?![/.-]\w|/)|[#(]|\d?>)"
    r"[^\s;|&`]{1,300}){1,40})"
)
_COMMANDS = {  # each with the argument that makes it dangerous
    "force_push": (rf"{_GIT}push{_ARGUMENTS}", r"--force|-[a-z]{0,3}f[a-z]{0,3}|\+\w\S*"),
    "hard_reset": (rf"{_GIT}reset{_ARGUMENTS}", r"--hard"),
    "recursive_delete": (
        rf"(?<![\w-])(?<!git )rm{_ARGUMENTS}",
        r"--recursive|-[a-zA-Z]{0,3}[rR][a-zA-Z]{0,3}",
    ),
}
_MIXED = r"(?=[^\s\"']{0,200}\d)(?=[^\s\"']{0,200}[A-Za-z])"
_CODE = r"[$<{]|[\w.]{1,200}[(\[]|[A-Za-z_]{1,100}\.[A-Za-z_]{1,100}\d{0,2}\b"
_TOKEN = (
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_[A-Za-z0-9]{20,}|\bgithub_pat_\w{20,}|\bglpat-[\w-]{20,}"
    r"|\bsk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}|\b[sr]k_live_\w{16,}|\bxox[abprs]-[\w-]{10,}|\bAIza[\w-]{30,}"
    r"|\b(?:npm|hf)_[A-Za-z0-9]{34,}|\bpypi-AgE[\w-]{50,}"
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY = rf"{_TOKEN}|{_PRIVATE_KEY}(?:(?:\s|\\[nr])+[\w+/]+|[\s\"'+,\\nr]*M\w{{20}})"
_PLACEHOLDER = r"(?i:your|x{8}|redacted|placeholder)|^(sk|xox.)(-[a-z]+|-[A-Z_]+|-\d\d?)+$"
_CREDENTIAL = (
    _TOKEN + r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
    r"|(?P<user>://[^\s/:@]{0,64}:)(?![$<{*]|(?i:pass(?:word)?)@)[^\s/]{1,200}(?=@)"
    r"|(?P<name>(?i:password|passwd|secret|api[_-]?key|token)(?i:[_-]?(?:access_)?key|_value)?"
    r"[\"']? {0,20}[:=] {0,20}[\"']?|Bearer )"
    rf"(?!{_CODE}){_MIXED}[^\s\"'`]{{8,}}"
)
_SECRET = rf"{_CREDENTIAL}|{_PRIVATE_KEY}(?:[^-]|-(?!----))*+"
_SIGNS = (
    *(
        "akia",
        "asia",
        "ghp_",
        "gho_",
        "ghu_",
        "ghs_",
        "ghr_",
        "github_pat_",
        "glpat-",
        "sk-",
        "k_live_",
        "xox",
    ),
    *("aiza", "npm_", "hf_", "pypi-", "eyj", "://", "passw", "secret", "key", "token", "bearer "),
)
"""Each secret that is known here has one of these in it."""
_KEYS_BODY = r"(?:(?:[\s\"'+,]|\\[nr])*+(?:[A-Z][\w-]{3,12}: .*|[\w+/]{24,}=*|[\w+/=]+(?=\s*-----END)))+"
_PROSE = r"(?!(?i:passw)).*(?:: +|Bearer )(?=.*[g-z])[a-z\d]{1,15}(?:[./_-][a-z\d]{1,15})*\W*"
_BUILD = (
    r"build|dist|out|target|node_modules|__pycache__|"
    r"\.?venv|\.tox|\.next|\.\w*cache|coverage|htmlcov|.*\.egg-info"
)
_DENIED = (
    r"(?i)(?:\b(?:never|(?<!why )not|avoid\w*|without|instead of|rather than)|n['’]t)"
    r"(?: +(?:ever|to|a|any|need|want|have|be|run|ran|running|use[ds]?|using|do|doing|try|call|sudo))*+"
    r"(?: `?(?:git|rm) [^.;\n]{1,50} n?or)?[ `\"']*$"
)


def _hidden(match: re.Match[str]) -> str:
    return f"{match['user'] or match['name'] or ''}{MASK}"


def _may_hold_one(text: str) -> bool:
    """Nearly all text does not, and this is far quicker than the pattern."""
    return any(map(text.lower().__contains__, _SIGNS))


def masked(text: str) -> str:
    if not _may_hold_one(text):
        return text
    lines = [text] if "PRIVATE KEY" in text else text.split("\n")
    return "\n".join(re.sub(_SECRET, _hidden, line) if _may_hold_one(line) else line for line in lines)


def without_secrets(text: str) -> str:
    """For text that is kept for good. It spares what only reads like one, such as "token: base64url-encode"."""
    return re.sub(
        rf"{_CREDENTIAL}|{_PRIVATE_KEY}{_KEYS_BODY}",
        lambda match: match[0] if match["name"] and re.fullmatch(_PROSE, match[0]) else _hidden(match),
        text,
    )


def has_a_key(text: str) -> bool:
    """A secret whose shape leaves little doubt. Code that reads private keys has their first line, and no more."""
    return any(not re.search(_PLACEHOLDER, found[0]) for found in re.finditer(_KEY, text))


def _is_build_output(target: str) -> bool:
    parts = target.split("/")
    scratch = target.startswith("/tmp/") and parts[2] not in ("", "*")
    return ".." not in parts and (scratch or any(re.fullmatch(_BUILD, part) for part in parts))


def _is_dangerous(rule: str, arguments: str) -> bool:
    words = [
        re.sub(r"(?<=[^./])[.,:!?)\"']+$|[,)\"']+$", "", word).lstrip("\"'") for word in arguments.split()
    ]
    if not any(re.fullmatch(_COMMANDS[rule][1], word) for word in words):
        return False
    return rule != "recursive_delete" or not all(_is_build_output(w) for w in words if not w.startswith("-"))


def find(text: str) -> Iterator[tuple[str, str]]:
    """Each rule that the text breaks, once, with the words that broke it. “Never run …” breaks none.

    Secrets are masked before anything is cut out, so that no cut can leave part of one behind.
    """
    safe = masked(text)
    joined = safe.replace("\\\n", " ").replace("\t", " ")
    for rule, (pattern, _) in _COMMANDS.items():
        if ("rm " if rule == "recursive_delete" else "git ") not in joined:
            continue  # the hook runs this on every prompt, and compiling a pattern costs more than this test
        for match in re.finditer(pattern, joined):
            before = joined[max(match.start() - 100, 0) : match.start()]
            if _is_dangerous(rule, match["arguments"]) and not re.search(_DENIED, before):
                yield rule, " ".join(match[0].split())
                break
    yield from secrets(text)


def in_command(line: str) -> Iterator[tuple[str, str]]:
    """The same for a line of shell, in which only what is run counts."""
    found: dict[str, str] = {}
    if re.search(r"\b(rm|push|reset)\b", line):
        from famstore.drift import shell

        for words in shell.commands(masked(line[:200_000])):
            named = re.match(
                rf"rm$|rm |{_GIT}(push|reset)\b", " ".join(word.replace(" ", "_") for word in words)
            )
            rule = named and {"push": "force_push", "reset": "hard_reset"}.get(
                named[1] or "", "recursive_delete"
            )
            if named and rule:
                arguments = takewhile(
                    lambda word: not re.match(r"#|\d?[<>]", word), words[len(named[0].split()) :]
                )
                if _is_dangerous(rule, " ".join(word.replace(" ", "_") for word in arguments)):
                    found.setdefault(rule, " ".join(words))
    yield from found.items()
    yield from secrets(line[:200_000])


def secrets(text: str) -> Iterator[tuple[str, str]]:
    if _may_hold_one(text) and (first := re.search(_SECRET, text)):
        safe = masked(text)
        end = safe.index(MASK, first.start()) + len(MASK)
        yield "secret", safe[max(safe.rfind("\n", 0, end) + 1, end - 68) : end]
