"""Shell completion of names that come from the fam. Outside one, there are none."""

from collections.abc import Callable, Iterable

import click

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import roots
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR, is_name

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(choices: Callable[[Fam], Iterable[str]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        try:
            names = list(choices(roots.open_fam(ctx.find_root().params.get("root"))))
        except Refused:
            return []
        before, comma, last = typed.rpartition(",")
        return [before + comma + n for n in names if n.startswith(last) and is_name(n.removeprefix("@"))]

    return complete


def _addresses(fam: Fam) -> list[str]:
    from famstore.mail.addressing import group_names

    return [*fam.agents(), OPERATOR, *(f"@{name}" for name in ("all", *group_names(fam)))]


actors = _completer(Fam.agents)
addresses = _completer(_addresses)
slugs = _completer(lambda fam: files.subfolders(fam.root / "sessions"))
