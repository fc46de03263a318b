"""The roles and guides that ship with famtui. A fam's own copy of a role comes first."""

from pathlib import Path

from famstore.disk import codec, files
from famstore.errors import Damaged
from famstore.fam.handles import Fam
from famstore.fam.names import is_name

GUIDES = {
    "mailbox": "working the mailbox and sessions",
    "delegating": "delegating to sub-agents",
    "resuming": "resuming after context loss",
}
_HERE = Path(__file__).parent


def guide(name: str) -> str:
    return (_HERE / "guides" / f"{name}.md").read_text(encoding="utf-8")


def shipped_roles() -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted((_HERE / "roles").glob("*.md"))}


def role_path(fam: Fam, name: str) -> Path:
    return fam.own / "roles" / f"{name}.md"


def role(fam: Fam, name: str) -> str:
    """Its CAN and CANNOT lists. They advise, and grant nothing."""
    try:
        spellings = filter(is_name, (name, usual := name.strip().lower()))
        own = next(
            (found for each in spellings if (found := files.read(role_path(fam, each))) is not None), None
        )
        return shipped_roles().get(usual, "") if own is None else codec.decode_text(own)
    except Damaged as damage:
        return f"(The role's file can't be read: {damage.cause}. Tell the operator.)"
