"""What keeps an agent's program from working, found with no model call. Each names the one step that mends it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress

from famstore import programs as known
from famstore.disk import codec
from famstore.errors import Refused
from famstore.team.steps import parse_toml
from famstore.text import one_line, uncoloured
from famtui import programs
from famtui.programs.base import NO_COMMAND, Program
from famtui.programs.config_edit import read_json
from famtui.programs.site import Site


def _install(program: Program) -> str:
    return f"npm install -g {program.package}@latest"


def missing(program: Program) -> str | None:
    if not program.executable:
        return NO_COMMAND
    if shutil.which(program.executable):
        return None
    how = f" Install it: {_install(program)}" if program.package else ""
    return f"{program.title} is missing: `{program.executable}` is not on PATH.{how}"


def too_old(program: Program, site: Site) -> str | None:
    """A version that can't be read is not held against it."""
    if not program.oldest:
        return None
    try:
        found = re.search(r"\d+\.\d+\.\d+", program.version(site.work.top))
    except Refused as refusal:
        why = one_line(uncoloured(refusal.cause), 300).rstrip(".")
        return f"`{program.name} --version` fails: {why}. Install it again: {_install(program)}"
    if not found or tuple(map(int, found[0].split("."))) >= program.oldest:
        return None
    oldest = ".".join(map(str, program.oldest))
    return f"{program.title} {found[0]} is too old: famtui needs {oldest} or later. Update it: {_install(program)}"


def botfam_servers(site: Site) -> Iterator[str]:
    """Only one server can hold an agent's mailbox, and botfam's takes back the mail that a loop has reserved."""
    for config in (programs.load(name).configs(site)[0] for name in known.NATIVE):
        with suppress(Refused, AttributeError):
            text = codec.decode_text(config.place.read(config.path) or b"")
            present = parse_toml(text).unwrap() if config.path.endswith(".toml") else read_json(text)
            for name, entry in present.get(next(iter(config.wanted)), {}).items():
                if re.search(r"\bbotfam['\" ]", f"{entry.get('command')} {entry.get('args')} "):
                    yield (
                        f"{config.place.top / config.path} starts botfam's server, which can't share a mailbox "
                        f"with famtui's. Remove its entry, {one_line(name, 70)}: famtui's has the same tools."
                    )
