"""Last night's runs, recorded as a loop records them."""

from contextlib import closing
from pathlib import Path

from famstore.fam import settings
from famstore.fam.handles import Agent
from famstore.mail import Message
from famstore.runs import record
from famstore.runs.events import Called, Event, Finished, Returned, Said, Started, Used
from famstore.runs.recording import Charge, Recorder
from famtui.demo.program import MODELS


def begin(
    agent: Agent, woken_by: Message, *events: Event, top: Path | None = None, charge: Charge | None = None
) -> Recorder:
    program = settings.load(agent.fam).agent(agent.name).program
    recorder = Recorder(agent, [woken_by], program, "", top, charge=charge)
    for event in (Started("demo", MODELS[program]), *events):
        recorder.take(event)
    return recorder


def end(recorder: Recorder, last_words: str, thousands: int) -> None:
    """Only Claude Code gives a price, so the others' are estimated."""
    program = recorder.record.program
    used = Used(thousands * 1000, thousands * 700, thousands * 31, model=MODELS[program])
    if program == "claude":
        used = Used(
            used.tokens_in, used.tokens_cached, used.tokens_out, thousands * 0.0016, used.model, "cost"
        )
    with closing(recorder):
        recorder.take(Said(last_words))
        recorder.take(used)
        recorder.finish(record.DONE, Finished(), "", [], 0)


def work_on(file: str) -> list[Event]:
    return [
        Said(f"I'll start with `{file}`, and run the tests before and after."),
        Called("1", "command", "Bash", "sh tests/run.sh"),
        Returned("1", True, "12 passed"),
        Called(
            "2",
            "edit",
            "Edit",
            file,
            "-    return sign(user.id, ttl=3600)\n+    return sign(user.id, ttl=TTL)",
        ),
        Returned("2", True),
        Called("3", "command", "Bash", "sh tests/run.sh"),
        Returned("3", False, "NameError: name 'TTL' is not defined"),
        Called("4", "edit", "Edit", file, "+TTL = 900"),
        Returned("4", True),
        Called("5", "command", "Bash", "sh tests/run.sh"),
        Returned("5", True, "12 passed"),
    ]
