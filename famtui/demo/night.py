"""Last night's work, written through the real store on a clock that is set back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from famstore import mail, sessions
from famstore.fam import repo
from famstore.fam.handles import Agent, Fam, stand_in_agent, stand_in_operator
from famstore.team import intent
from famtui.demo.project import commit


class Night:
    def __init__(self, fam: Fam) -> None:
        self._morning = self._time = fam.clock()
        self._step = 0.25
        self.fam = Fam(fam.root, clock=self._tick, checkout=fam.checkout)
        self.operator = stand_in_operator(self.fam)
        self.agents = {name: stand_in_agent(self._seen_from(name), name) for name in fam.agents()}
        self.ada, self.bo, self.cy, self.dee, *_ = self.agents.values()

    @property
    def eli(self) -> Agent:
        return self.agents["eli"]

    @property
    def fay(self) -> Agent:
        return self.agents["fay"]

    def _seen_from(self, name: str) -> Fam:
        return Fam(self.fam.root, clock=self._tick, checkout=repo.checkout_at(self.worktree(name)))

    def _tick(self) -> float:
        self._time += self._step
        return self._time

    @contextmanager
    def standing_still(self) -> Iterator[None]:
        """For a real process: how often the clock is read while it runs depends on the machine."""
        step, self._step = self._step, 0
        yield
        self._step = step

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
        self, agent: Agent, slug: str, body: str, kind: str = "note", handoff: sessions.Handoff | None = None
    ) -> None:
        self.later(9)
        sessions.append(agent, slug, body, kind=kind, handoff=handoff)
        self.later(1)
        self.read_all()

    def play(self) -> None:
        self._evening()
        self.auth_rework()
        self._release_planning()
        self._branches()

    def _evening(self) -> None:
        self.at(11.2)
        self.exchange(
            self.bo, self.ada, "Does the importer need to accept semicolons?", "Yes. Two customers send them."
        )
        self.exchange(self.dee, self.cy, "Which Python versions do the docs promise?", "3.11 to 3.13.")

    def auth_rework(self) -> None:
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
            handoff=sessions.Handoff(
                "Measure the client's retry delay", "mobile/net/retry.kt", "A value for GRACE"
            ),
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

    def worktree(self, name: str) -> Path:
        return self.fam.root.parent / f"wt-{name}"

    def _branches(self) -> None:
        self.at(6.6)
        mail.addressing.set_group(self.cy, "release", "cy,dee")
        refresh = "def refresh(token):\n    return rotate(token, grace=30)\n"
        commit(self.worktree("ada"), {"src/refresh.py": refresh}, "Rotate refresh tokens", self.fam.clock())
        intent.declare(self.ada, "Migrating the auth tables")
        self.at(1)
        commit(
            self.worktree("cy"),
            {"CHANGELOG.md": "# 2.4\n\n- Refresh tokens\n"},
            "Draft the changelog",
            self.fam.clock(),
        )
        intent.declare(self.cy, "Building wheels for 2.4")
        intent.declare(self.dee, "Writing the upgrade notes")
