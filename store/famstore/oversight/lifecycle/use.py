"""Whether anything is running that a change to the whole fam would pull the ground from under."""

from collections.abc import Sequence

from famstore.checkouts import train
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam import presence
from famstore.fam.handles import Fam
from famstore.text import listed


def check_unused(fam: Fam, actors: Sequence[str] = ()) -> None:
    """With no actors, all of them and the train."""
    table = LockTable()
    seats = {actor: presence.seats(fam, actor, table) for actor in actors or fam.mailboxes()}
    if looped := [actor for actor, (_, loop) in seats.items() if loop is not False]:
        raise Refused(
            f"The fam is in use: a loop runs for {listed(looped)}.", remedy="`famtui stop` ends it."
        )
    if served := [actor for actor, (server, _) in seats.items() if server is not False]:
        raise Refused(
            f"The fam is in use: the program of {listed(served)} is open.", remedy="Quit that first."
        )
    if not actors and train.is_tended(fam, table):
        raise Refused("The fam is in use: its train is running.", remedy="`famtui stop` ends it.")
