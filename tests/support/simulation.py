"""A night in memory, with no git and no files. The pipeline decides, and dice play the agents and the checks."""

import itertools
import random

from msgspec.structs import replace

from famstore.checkouts.train import BRANCH, Car, Train
from famstore.evidence.observation import Observation
from famstore.execution import Result
from famstore.fam.settings import AgentSettings, Profile, Settings
from famstore.pipeline import (
    Action,
    AgentState,
    Availability,
    Crew,
    GateContext,
    Reason,
    Stage,
    changes,
    needs,
    steps,
    tasks,
    turns,
)
from famstore.plans.offers import UNFINISHED
from famstore.proposals.fold import OPEN, Event, fold
from famstore.proposals.mergeability import Mergeability
from famstore.tasks.task import CLAIMED, DONE, Task
from famstore.train import planner

_HOLD = Observation("test_disabled", "It skips a test.", True)


class Night:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.names = [f"agent{n}" for n in range(dice.randint(1, 4))]
        self.availability = dict.fromkeys(self.names, Availability.UP)
        self.mail = {name: [] for name in self.names}
        self.is_tended, self.mishaps = dice.random() < 0.7, dice.choice([0, 0.2, 0.5])
        self.now, self._numbers = 1.0, itertools.count()
        self.tasks, self.logs, self.proposals, self.offers, self.unproposed = {}, {}, {}, {}, set()
        self.head, self.conflicting, self.is_red = "trunk", set(), False
        self.train = Train(trunk="main", base=self.head)
        roles = {
            name: AgentSettings(role=dice.choice(["", "", "reviewer"]), family=dice.choice("xy"))
            for name in self.names
        }
        self.settings = Settings(agents=roles, roster=tuple(self.names))
        self.set_checks(dice.choice([(), ("test",), ("test",)]))
        for number in range(dice.randint(1, 7)):
            after = tuple(each for each in self.tasks if dice.random() < 0.3)
            payload = {"text": "Work"} | (
                {"suggested_owner": dice.choice(self.names)} if dice.random() < 0.3 else {}
            )
            name = f"task{number}"
            self.tasks[name] = Task(
                id=name, payload=payload, status=OPEN, created_at=0, file_name=name, stored={}, after=after
            )

    # What the pipeline says.

    def context(self):
        says = {
            one.commit: Mergeability("main", self.head, ("a.py",) * (one.commit in self.conflicting))
            for one in self.proposals.values()
        }
        proposals, tasks = dict(self.proposals), dict(self.tasks)
        return GateContext(self.settings, self.now, proposals, tasks, self.train, self.is_tended, says)

    def crew(self):
        states = {
            name: AgentState(self.availability[name], unread=frozenset(key for _, key in self.mail[name]))
            for name in self.names
        }
        return Crew(states, self.offers)

    def standings(self):
        context, found = self.context(), {}
        for key, task in self.tasks.items():  # each comes after those that it waits for
            made = (one for one in context.by_task.get(key, ()) if one.submitted.ts >= task.retried_at)
            own = [changes.judge(one, context) for one in made]
            awaited = tasks.still_awaited(
                task, lambda each: tasks.Awaited(each, each, found[each].stage), self.tasks.get
            )
            found[key] = tasks.judge(task, tasks.Waits(awaited), own, key in self.unproposed)
        return found

    def turns(self):
        """By the id of each task and change that is not over."""
        context, crew = self.context(), self.crew()
        found = {key: turns.of_task(each, context, crew) for key, each in self.standings().items()}
        found |= {each.proposal.id: turns.of_change(each, crew) for each in changes.judge_open(context)}
        return {key: turn for key, turn in found.items() if turn}

    # What anyone can do.

    def fresh(self, kind):
        return f"{kind}{next(self._numbers)}"

    def goes_wrong(self):
        return self.dice.random() < self.mishaps

    def set_checks(self, commands):
        self.settings = replace(self.settings, profiles={"default": Profile(commands)})

    def log(self, key, actor, kind, **fields):
        self.now += 1
        fields = {"commit": self.proposals[key].commit} | fields if key in self.proposals else fields
        event = Event(
            event=kind,
            id=self.fresh("event") if key in self.logs else key,
            actor=actor,
            ts=self.now,
            **fields,
        )
        self.logs.setdefault(key, []).append(event)
        self.proposals[key] = fold(self.logs[key])

    def edit(self, key, **fields):
        self.now += 1
        self.tasks[key] = replace(self.tasks[key], **fields)

    def _revision(self, task_id, revises=None):
        """Now and then it is stacked by hand on another's open work."""
        last = [one for one in self.proposals.values() if one.state == OPEN][-1:]
        holds = {one.id: (one.commit,) for one in last if self.goes_wrong()}
        commit, holds = self.fresh("commit"), revises.revision.holds if revises else holds
        fields = {"commit": commit, "own": (commit,), "holds": holds, "after": self.tasks[task_id].after}
        return fields | {"observed": (_HOLD,) * (self.goes_wrong() and self.goes_wrong())}

    def submit(self, name, task_id):
        others = tuple(each for each in self.names if each != name) or ("operator",)
        terms = {"reviewers": others, "quorum": self.dice.choice(["any", "any", "all"]), "tasks": (task_id,)}
        deadline = self.now + 20 if self.goes_wrong() and self.goes_wrong() else 0
        self.log(
            self.fresh("change"), name, "submitted", deadline=deadline, **terms, **self._revision(task_id)
        )
        self.unproposed.discard(task_id)

    def send_back(self, key):
        if not (one := self.proposals[key]).waits_for_the_operator and one.author in self.names:
            self.mail[one.author].append((Action.REVISE, key))

    def evaluate(self, actor, key):
        commands = self.settings.checks("default")
        results = tuple(Result(each, int(self.goes_wrong()), False, "") for each in commands)
        outcome = {"text": "Its base fails."} if self.is_red else {"results": results}
        self.log(key, actor, "evaluated", commands=commands, **outcome)
        if (
            not self.is_red
            and not all(each.passed for each in results)
            and actor != self.proposals[key].author
        ):
            self.send_back(key)

    def land(self, keys):
        for key in keys:
            self.log(key, "operator", "merged")
        self.head = self.fresh("trunk")

    # The agents, the dispatcher and the train.

    def act(self, name, action, key):
        one, task = self.proposals.get(key), self.tasks.get(key)
        if (one and one.state != OPEN) or (self.goes_wrong() and self.goes_wrong()):
            return
        if action is Action.TAKE and task.status == OPEN:
            self.edit(key, status=CLAIMED, owner=name)
        elif action is Action.PROPOSE:
            self.submit(name, key)
        elif action is Action.REVIEW and self.goes_wrong():
            self.log(key, name, "critiqued", severity="blocking", text="No")
            self.send_back(key)
        elif action is Action.REVIEW:
            self.log(key, name, "approved")
            if not self.is_tended and not self.goes_wrong():
                self.evaluate(name, key)
        elif action is Action.REVISE and one.holds and not one.reason and self.dice.random() < 0.7:
            self.log(key, name, "explained", text="It is meant", addresses=(_HOLD.kind,))
        elif action is Action.REVISE and self.goes_wrong() and self.goes_wrong():
            self.log(key, name, "withdrawn")
        elif action is Action.REVISE:
            self.log(key, name, "revised", deadline=self.now + 1000, **self._revision(one.tasks[0], one))

    def finish(self, task):
        way = self.dice.choice(["give up", "no change", "forget", "check it"]) if self.goes_wrong() else ""
        if way == "give up":
            self.edit(task.id, status=OPEN, owner="", abandoned_by=task.owner, abandoned_reason=UNFINISHED)
            return
        self.unproposed |= {task.id} if way == "forget" else set()
        if way in ("", "check it"):
            self.submit(task.owner, task.id)
        if way == "check it":
            self.evaluate(task.owner, list(self.proposals)[-1])
        self.edit(task.id, status=DONE, completed_at=self.now)

    def run_agents(self):
        """Gives whether any had something to do."""
        awake = [name for name in self.names if self.availability[name] is Availability.UP]
        due = [(name, *self.mail[name].pop(0)) for name in awake if self.mail[name]]
        for each in due:
            self.act(*each)
        held = [one for one in self.tasks.values() if one.status == CLAIMED and one.owner in awake]
        for task in held:
            self.finish(task)
        return bool(due or held)

    def dispatch(self):
        """Gives the steps that it took."""
        context, crew = self.context(), self.crew()
        idle = {name: 0 for name in self.names if not self.mail[name]}
        taken = list(
            steps.next_steps(
                context, crew, changes.judge_open(context), list(self.standings().values()), idle
            )
        )
        for action, name, subject, passes_on in taken:
            one = getattr(subject, "proposal", subject)
            self.mail[name].append((action, one.id))
            if action is Action.REVISE:
                kind = "held" if subject.fault.reason is Reason.HELD else "returned"
                self.log(one.id, name, kind, text=subject.fault.words, ref="main")
                continue
            asked = crew.offers_of(one).asked
            if passes_on:
                self.mail[asked[-1]] = [each for each in self.mail[asked[-1]] if each[1] != one.id]
            self.offers[one.id] = replace(
                crew.offers_of(one), asked=(*asked[: -1 if passes_on else None], name), at=self.now
            )
        return taken

    def drive(self):
        """One move of the train. Gives whether there was one."""
        context = replace(self.context(), mergeability={})
        if not planner.is_whole(context, "main", self.head):
            fit = [one for one in planner.staying(context) if one.commit not in self.conflicting]
            cars, commands = tuple(map(self._car, fit)) * (not self.is_red), self.settings.checks("default")
            self.train = Train(trunk="main", base=self.head, cars=cars, commands=commands, is_linear=True)
            return True
        queue = [each for each in steps.boardings(changes.judge_open(context)) if not each.boards_after]
        if not (
            due := [each for each in queue if not (self.is_red and each.proposal.id in self.train.held_up)]
        ):
            self.train = self.train if queue else replace(self.train, problem="", held_up=())
            return False
        one, commands = due[0].proposal, self.settings.checks("default")
        failed = tuple(Result(each, 1, False, "") for each in commands if self.goes_wrong())
        if self.is_red:
            self.train = replace(
                self.train, problem="The trunk fails.", held_up=(*self.train.held_up, one.id)
            )
        elif failed or one.commit in self.conflicting:
            terms = {
                "base": self.train.commit,
                "settings": self.settings.checks_fingerprint,
                "results": failed,
            }
            self.log(one.id, "operator", "returned", ref=BRANCH, text="It fails there.", **terms)
            if due[0].may_board:
                self.send_back(one.id)
        else:
            self.train = replace(
                self.train, cars=(*self.train.cars, self._car(one)), commands=commands, problem="", held_up=()
            )
            self.log(one.id, "operator", "released", ref=BRANCH)
        return True

    def _car(self, one):
        return Car(one.id, one.commit, self.fresh("merge"), one.author, "Work")

    def step(self):
        """Gives whether anything happened."""
        return any([self.dispatch(), self.run_agents(), self.is_tended and self.drive()])

    def upset(self):
        """Something that no agent chose."""
        dice, live = self.dice, [key for key, one in self.proposals.items() if one.state == OPEN]
        kinds = (
            "loop",
            "loop",
            "checks",
            "trunk",
            "red",
            "drop",
            "object",
            "cancel",
            "remove",
            "hold",
            "leave",
        )
        match dice.choice(kinds):
            case "hold" if live:
                self.log(
                    dice.choice(live), "operator", "compared", observed=(Observation("key", "A key", True),)
                )
            case "leave" if held := [key for key in live if self.proposals[key].holds]:
                self.log(dice.choice(held), "operator", "left out")
            case "loop":
                self.availability[dice.choice(self.names)] = dice.choice(list(Availability))
            case "checks":
                self.set_checks(dice.choice([(), ("test",), ("lint", "test")]))
            case "trunk":
                self.head = self.fresh("trunk")
                self.conflicting = {one.commit for one in self.proposals.values() if dice.random() < 0.4}
            case "red":
                self.is_red = not self.is_red
            case "drop" if live:
                self.log(dice.choice(live), "operator", "dropped")
            case "object" if live:
                self.log(key := dice.choice(live), "operator", "critiqued", severity="blocking", text="No")
                self.send_back(key)
            case "cancel" if queued := [key for key, one in self.tasks.items() if one.status == OPEN]:
                self.edit(dice.choice(queued), status=DONE, stored={"cancelled_by": "operator"})
            case "remove" if self.names[1:] and not any(one.status == CLAIMED for one in self.tasks.values()):
                self.names.pop()
                self.settings = replace(self.settings, roster=tuple(self.names))

    def operate(self, key, turn):
        """The operator does what the turn asks. What they must decide on, they end, and have done again."""
        standing = self.standings().get(key)
        one = standing.change and standing.change.proposal if standing else self.proposals[key]
        held = [each for each in self.proposals.values() if each.state == OPEN and each.holds]
        if held and (
            turn.action in (Action.LAND, Action.MERGE) or (one in held and self.dice.random() < 0.7)
        ):
            self.log(held[0].id, "operator", "let through", observed=held[0].holds)
        elif turn.action is Action.LAND:
            self.land([each.id for each in planner.staying(self.context())])
        elif turn.action is Action.MERGE:
            self.land([each.id for each in needs.in_order([one], self.context())])
        elif turn.action is Action.REVIEW:
            self.log(one.id, "operator", "approved")
        elif turn.action is Action.RUN_CHECKS:
            self.evaluate("operator", one.id)
        elif turn.action is Action.MEND:
            self.settings = replace(self.settings, agents={})
        elif one and one.state == OPEN:
            self.log(one.id, "operator", "withdrawn")
        else:
            for lost in turn.behind or [key]:
                self.edit(lost, status=OPEN, owner="", stored={}, edited_at=self.now, retried_at=self.now + 1)
                self.unproposed.discard(lost)


END_STAGES = {Stage.LANDED, Stage.DONE, Stage.CANCELLED}
