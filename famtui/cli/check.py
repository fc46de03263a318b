"""`check …`: claims that anyone can test."""

from collections.abc import Iterator

import click

from famstore.checks import claims
from famstore.checks.claims import FAILED, Claim
from famstore.fam.handles import Fam, Writer
from famstore.text import short
from famtui.cli.commands import Guard, command, ending_cleanly, group, text_from
from famtui.cli.output import Reply, columns, quoted

check = group("check", "Claims, each bound to a commit and to a command that tests it.", "check list")
_id = click.argument("reference", metavar="ID")


def _shown(claim: Claim, code: int = 0) -> Reply:
    def text() -> Iterator[str]:
        yield f"{short(claim.id)}  {claim.state}  {claim.author} at commit {short(claim.commit)}"
        yield quoted(
            f"{claim.text}\n$ {claim.command}" + f"\nshould print: {claim.expect}" * bool(claim.expect)
        )
        yield claim.verdict
        if claim.state == FAILED and (result := claim.runs[-1].result):
            yield quoted(result.output[-2000:].strip())

    return Reply(claim.as_json(), text, code)


@command(Guard.WRITE, 'check add "22 tests pass" --run "pytest -q" --expect "22 passed"', under=check)
@click.argument("text")
@click.option("--run", "test", required=True, metavar="CMD", help="The command that tests it.")
@click.option("--expect", default="", metavar="TEXT", help="What that command must print.")
def add(writer: Writer, text: str, test: str, expect: str) -> Reply:
    """Bind a claim to your current commit. Uncommitted changes are no part of it."""
    return _shown(claims.add(writer, text_from(text), test, expect))


@command(Guard.WRITE, "check run 2b9d11c4", under=check)
@_id
def run(writer: Writer, reference: str) -> Reply:
    """Run a claim's command in a scratch checkout of its commit. Exits 1 if it fails."""
    claim = claims.run(writer, reference, ending_cleanly())
    return _shown(claim, int(claim.state == FAILED))


@command(Guard.READ, "check show 2b9d11c4", under=check)
@_id
def show(fam: Fam, reference: str) -> Reply:
    """Show a claim, its command, and its latest run."""
    return _shown(claims.find(fam, reference))


@command(Guard.READ, "check list", under=check)
def list_(fam: Fam) -> Reply:
    """List the claims, each with its state."""
    found = claims.every(fam)
    rows = ((short(c.id), c.state, c.author, short(c.commit), c.summary) for c in found)
    return Reply([claim.as_json() for claim in found], lambda: columns(rows) or ["There are no claims."])
