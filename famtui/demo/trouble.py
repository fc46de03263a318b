"""One of each kind of trouble, as the night left it."""

import os
import shutil

from famstore import mail, sessions, tasks
from famstore.fam.handles import Agent, Fam, stand_in_agent
from famstore.tasks.task import path_of
from famtui.demo.night import Night


def _reserved_by_a_server(agent: Agent, message: mail.Message) -> None:
    mail.delivery.reserve(agent, lambda unread: unread.id == message.id, "server")


def _undelivered_mail(night: Night) -> None:
    ada, cy, dee = night.ada, night.cy, night.dee
    night.at(5.5)
    mail.send(
        cy,
        "dee",
        {"text": "The staging database is free for ten minutes."},
        expires_at=night.fam.clock() + 600,
    )
    night.later(20)
    night.read_all(dee)
    poison = mail.send(
        ada, "cy", {"subject": "The full trace of the import crash", "body": "It is 40,000 lines."}
    )
    for _ in range(mail.delivery.MAX_DELIVERIES):
        mail.receive(cy)
        night.later(2)
        mail.nack(cy, poison.id)
    night.at(4.5)
    # botfam checks no roster, so a slip of the pen makes a mailbox.
    mail.sending.dispatch(cy, ["deee"], [], "message", {"text": "The changelog needs your docs section."}, {})


def _botfams_leftovers(night: Night) -> None:
    fam = night.fam
    night.at(5)
    task = tasks.post(night.dee, {"title": "Rotate the staging API keys"})
    os.utime(path_of(fam, task).rename(fam.staging / task.file_name), (fam.clock(), fam.clock()))
    stray = Fam(fam.root.with_name("fam-old"), clock=fam.clock)
    stray.root.mkdir()
    shutil.copy(fam.root / "fam.toml", stray.root)
    mail.send(stand_in_agent(stray, "ada"), "cy", {"text": "The migration needs a maintenance window."})
    torn = fam.root / "dee" / "new" / f"{int(fam.clock() * 1e9):020d}-{'5e' * 16}.json"
    torn.write_text('{\n  "from": "cy",\n  "to": "dee",\n  "payload": {"text": "The benchmark num')
    os.utime(torn, (fam.clock(), fam.clock()))


def _stalled_work(night: Night) -> None:
    ada, bo, cy, eli = night.ada, night.bo, night.cy, night.eli
    night.at(8)
    sessions.start(eli, "rate-limits", "eli,dee", "Should the limit be per key, or per account?")
    night.read_all()
    tasks.claim(eli, tasks.post(cy, {"title": "Profile the order search"}).id, ttl=86400)
    night.at(3.1)
    body = "`parse()` now returns list[str] and handles quoted commas.\nPlease check the escapes in src/parser.py."
    _reserved_by_a_server(
        bo, mail.send(ada, "bo", {"subject": "Review the parser", "body": body}, type="review-request")
    )
    for text in (
        "Is the importer fix in 2.4?",
        "The CSV fixtures moved to tests/data.",
        "Can you rebase on main?",
    ):
        night.later(25)
        mail.send(cy, "bo", {"text": text})
    night.at(6.3)
    migration = tasks.post(
        cy, {"title": "Migrate the auth tables", "description": "As decided in auth-rework."}
    )
    tasks.claim(ada, migration.id, ttl=600)
    for name, limit in (("cy", 900), ("dee", 300)):
        (night.worktree(name) / "src" / "limits.py").write_text(f"REQUESTS_PER_MINUTE = {limit}\n")


def _this_morning(night: Night) -> None:
    cy, dee = night.cy, night.dee
    night.at(2)
    question = {
        "subject": "Ship 2.4 without Windows wheels?",
        "body": "They fail on a path bug. A fix takes a day.",
    }
    mail.send(cy, "operator", question, type="question")
    night.at(0.2)
    sessions.append(cy, "release-2-4", "Wheels are green. I'm drafting the changelog now.")
    night.read_all(dee)
    mail.send(dee, "eli", {"text": "How is the search profile coming along?"})
    night.at(0.01)
    for title in ("Write the 2.4 upgrade notes", "Drop the Python 3.10 shims"):
        tasks.post(cy, {"title": title})
    tasks.claim(cy, tasks.post(dee, {"title": "Build the Linux wheels"}).id, ttl=150)
    _reserved_by_a_server(
        cy, mail.send(dee, "cy", {"subject": "Changelog draft", "body": "Is anything missing?"})
    )


def make(night: Night) -> None:
    for scene in (_undelivered_mail, _botfams_leftovers, _stalled_work, _this_morning):
        scene(night)
