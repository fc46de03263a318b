"""Last night's work, written through the real store on a clock that is set back."""

import os

from famstore import mail, sessions, tasks
from famstore.fam.handles import Agent, Fam, stand_in_agent, stand_in_operator
from famstore.mail import Match, Message, delivery
from famstore.sessions import Handoff
from famtui.demo.project import AGENTS

_DONE = (
    ("ada", "Add refresh tokens to the login flow", "Tokens rotate on use. 14 new tests pass."),
    ("cy", "Pin the wheel build to manylinux_2_28", "Wheels build on x86_64 and aarch64."),
    ("dee", "Document the pagination cursor", "docs/pagination.md, with two examples."),
    ("bo", "Reject empty CSV rows in the importer", "They are reported with their line number."),
    ("dee", "Fix the flaky order-export test", "It depended on dict order in a fixture."),
)


class Night:
    def __init__(self, fam: Fam) -> None:
        self._morning = self._time = fam.clock()
        self.fam = Fam(fam.root, clock=self._tick, checkout=fam.checkout)
        self.operator = stand_in_operator(self.fam)
        self.agents = {name: stand_in_agent(self.fam, name) for name in AGENTS}
        self.ada, self.bo, self.cy, self.dee = self.agents.values()

    def _tick(self) -> float:
        self._time += 0.25
        return self._time

    def at(self, hours_ago: float) -> None:
        self._time = self._morning - hours_ago * 3600

    def later(self, minutes: float) -> None:
        self._time += minutes * 60

    def read_all(self, *agents: Agent) -> None:
        for agent in agents or self.agents.values():
            while message := mail.receive(agent):
                mail.ack(agent, message.id)

    def exchange(self, asker: Agent, helper: Agent, question: str, answer: str) -> None:
        asked = mail.send(asker, helper.name, {"text": question}, type="question")
        self.later(4)
        self.read_all(helper)
        mail.send(helper, asker.name, {"text": answer}, in_reply_to=asked.id)
        self.later(1)
        self.read_all(asker)

    def say(
        self, agent: Agent, slug: str, body: str, kind: str = "note", handoff: Handoff | None = None
    ) -> None:
        self.later(9)
        sessions.append(agent, slug, body, kind=kind, handoff=handoff)
        self.later(1)
        self.read_all()

    def play(self) -> None:
        self._evening()
        self._auth_rework()
        self._release_planning()
        self._trouble()

    def _evening(self) -> None:
        self.at(13)
        for owner, title, result in _DONE:
            task = tasks.post(self.ada, {"title": title}, suggested_owner=owner)
            self.read_all()
            tasks.claim(self.agents[owner], task.id, ttl=3600)
            self.later(28)
            tasks.complete(self.agents[owner], task.id, {"text": result})
        self.exchange(
            self.bo, self.ada, "Does the importer need to accept semicolons?", "Yes. Two customers send them."
        )
        self.exchange(self.dee, self.cy, "Which Python versions do the docs promise?", "3.11 to 3.13.")

    def _auth_rework(self) -> None:
        ada, bo, cy, slug = self.ada, self.bo, self.cy, "auth-rework"
        self.at(10)
        sessions.start(
            ada, slug, "ada,bo,cy", "Sessions time out mid-checkout. Longer tokens, or refresh tokens?"
        )
        self.say(
            bo,
            slug,
            "Longer tokens widen the window for a stolen one. I'd refresh:\n\n"
            "- access token: **15 minutes**\n- refresh token: 30 days, rotated on use",
        )
        self.say(
            cy,
            slug,
            "The mobile client retries on 401, so rotation needs a grace period:\n\n"
            "```python\nif token.rotated_at > now - GRACE:\n    return token.successor\n```",
            handoff=Handoff("Measure the client's retry delay", "mobile/net/retry.kt", "A value for GRACE"),
        )
        self.say(bo, slug, "The slowest retry in last week's logs came after 8 s. 30 s is ample.")
        self.say(
            ada,
            slug,
            "Use rotating refresh tokens, with a 30 s grace period\n\nAccess tokens drop to 15 minutes.",
            "decision",
        )
        self.say(
            ada, slug, "Keep the old session table until the next release\n\nIt is our way back.", "decision"
        )
        self.say(
            cy, slug, "Agreed on both decisions. ada migrates the tables; nothing else is open.", "closeout"
        )

    def _release_planning(self) -> None:
        self.at(7)
        sessions.start(self.cy, "release-2-4", "cy,dee", "What must be in 2.4, and what can wait?")
        self.say(
            self.dee, "release-2-4", "Must: refresh tokens and the importer fix. The rate limiter can wait."
        )

    def _reserved_by_a_server(self, agent: Agent, message: Message) -> None:
        delivery.reserve(agent, Match(sender=message.sender).accepts, "server")

    def _trouble(self) -> None:
        self.at(0.01)
        tasks.claim(self.cy, tasks.post(self.dee, {"title": "Build the Linux wheels"}).id, ttl=150)

        self.at(6.3)
        migration = tasks.post(
            self.cy, {"title": "Migrate the auth tables", "description": "As decided in auth-rework."}
        )
        tasks.claim(self.ada, migration.id, ttl=600)
        for title in (
            "Add a rate limit to /orders",
            "Write the 2.4 upgrade notes",
            "Drop the Python 3.10 shims",
        ):
            tasks.post(self.cy, {"title": title})

        self.at(3.1)
        request = {
            "subject": "Review the parser",
            "body": "`parse()` now returns list[str] and handles quoted commas.\n"
            "Please check the escapes in src/parser.py.",
        }
        self._reserved_by_a_server(self.bo, mail.send(self.ada, "bo", request, type="review-request"))

        torn = self.fam.root / "dee" / "new" / f"{int(self._time * 1e9):020d}-{'5e' * 16}.json"
        torn.write_text(
            '{\n  "id": "'
            + "5e" * 16
            + '",\n  "from": "cy",\n  "to": "dee",\n  "payload": {"text": "The benchmark num'
        )
        os.utime(torn, (self._time, self._time))

        self.at(0.2)
        sessions.append(self.cy, "release-2-4", "Wheels are green. I'm drafting the changelog now.")
        self.read_all(self.dee)
        self.at(0.01)
        self._reserved_by_a_server(
            self.cy, mail.send(self.dee, "cy", {"subject": "Changelog draft", "body": "Is anything missing?"})
        )
