"""Reservations: everything in `processing/`, stuck ones first."""

from collections import Counter
from collections.abc import Sequence

from famstore.mail.holds import Reservation
from famstore.oversight.findings.items import ALL
from famstore.oversight.findings.rules.mail import holder_state
from famstore.text import clock_time
from famtui.console.content import Cell, Column, Detail, Span, Table, age, line
from famtui.console.tones import BAD, DIM, GOOD
from famtui.console.views import mail
from famtui.console.views.view import AGE, Place, Scene, View, places_table, rows_of


def state(reservation: Reservation, now: float) -> Span:
    if not reservation.is_stuck(now):
        return "in hand", GOOD
    return "stuck: quit" if reservation.holder_alive is False else "stuck: slow", BAD


def _cells(reservation: Reservation, now: float) -> Sequence[Cell]:
    message = reservation.message
    return message.mailbox, message.summary, state(reservation, now), age(now - reservation.since)


def places(scene: Scene) -> Table:
    held = scene.snapshot.reservations
    stuck = Counter(r.message.mailbox for r in held if r.is_stuck(scene.now))
    each = (
        Place(mailbox.actor, mailbox.actor, len(mailbox.reservations), BAD if stuck[mailbox.actor] else DIM)
        for mailbox in scene.snapshot.mailboxes
    )
    return places_table("Holders", [Place(ALL, "Everyone", len(held)), *each])


def table(scene: Scene, place: str = ALL, depth: int = 0) -> Table:
    held = [r for r in scene.snapshot.reservations if place in (ALL, r.message.mailbox)]
    held.sort(key=lambda reservation: (not reservation.is_stuck(scene.now), reservation.since))
    return Table(
        "Reservations",
        (scene.name_column, Column(), Column(11), AGE),
        rows_of(held, mail.key_of, _cells),
        "Nothing is reserved. A message is listed from when an agent takes it until it acks.",
    )


def detail(held: Reservation, scene: Scene) -> Detail:
    since = f"{held.message.mailbox} reserved this at {clock_time(held.since, scene.now)}"
    then = "never acked" if held.is_stuck(scene.now) else "has it in hand"
    return mail.message_detail(held, scene, (line(f"{since} and {then}. {holder_state(held)}"),))


VIEW = View(
    "reservations",
    "reservations",
    table,
    {Reservation: detail},
    places,
    {Reservation: mail.message_detail},
)
