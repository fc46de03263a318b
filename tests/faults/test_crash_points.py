"""The store's writes of several steps, stopped at each of its system calls: by a kill, and by a full disk.

Afterwards each record exists exactly once, or the write never happened and never reported success.
"""

import itertools
import shutil

import pytest

from famstore import mail, sessions, tasks
from famstore.contracts import book
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.mail import delivery
from famstore.oversight.actions import (
    archiving,
    closing,
    dismissing,
    forwarding,
    merging,
    recovering,
    releasing,
    undo,
)
from famstore.oversight.snapshot.state import SecondRoot
from famstore.pipeline import change_of
from famstore.prompting import context
from famstore.proposals import logs, reviewing
from famstore.sessions import minutes, session
from support.census import copies, entries, task_files
from support.crashes import BROKE, DONE, NEVER_STOPPED, stopped_at
from support.fams import Clock, git, git_repo, write_manifest
from support.review import PAGING, commit, last_landed
from support.scale import scaled
from support.stories import MINUTES


class World:
    def __init__(self, root):
        self.root, self.clock = root, Clock()
        self.fam = Fam(root, clock=self.clock)
        self.ada, self.bo, self.cy = (stand_in_agent(self.fam, name) for name in ("ada", "bo", "cy"))
        self.operator = stand_in_operator(self.fam)

    def mail(self):
        return sorted((box, state) for (_, box), found in copies(self.root).items() for state, _ in found)

    def task(self):
        [[found]] = task_files(self.root).values()
        return found

    def reserved(self):
        mail.send(self.ada, "bo", {"text": "Review it"})
        return delivery.reserve(self.bo, lambda message: True, "server")

    def checkout(self):
        top = git_repo(self.root.with_name(f"{self.root.name}-checkout"))
        write_manifest(self.root, ["ada", "bo", "cy"], top)
        return top

    def branch(self):
        """A checkout, and a commit that it lacks."""
        git(top := self.checkout(), "switch", "-qc", "work")
        made = commit(top, PAGING)
        git(top, "switch", "-q", "main")
        return top, made

    def claimed(self):
        tasks.post(self.ada, {"text": "Migrate"})
        return tasks.claim(self.bo, ttl=60)


STORIES = {}
WITH_GIT = ("close", "submit_a_proposal", "merge")  # a repo for each step is slow, so these are the soak's


def story(function):
    """A story prepares a world, and gives the action, and a check that takes whether success was reported."""
    STORIES[function.__name__] = function
    return function


def one_of(actual, done, before, after):
    assert actual in ([after] if done else [before, after])


@story
def send(w):
    return lambda: mail.send(w.ada, "bo", {}), lambda done: one_of(w.mail(), done, [], [("bo", "new")])


@story
def send_to_several(w):
    def check(done):
        tasks.sweep(w.cy)  # any writer finishes it
        one_of(w.mail(), done, [], [("bo", "new"), ("cy", "new"), ("operator", "new")])

    return lambda: mail.send(w.ada, "bo,cy", {}, cc="operator"), check


@story
def receive(w):
    mail.send(w.ada, "bo", {})
    return lambda: mail.receive(w.bo), lambda done: one_of(
        w.mail(), done, [("bo", "new")], [("bo", "processing")]
    )


@story
def ack_with_an_outcome(w):
    held = w.reserved()

    def check(done):
        one_of(w.mail(), done, [("bo", "processing")], [("bo", "cur")])
        assert mail.ack(w.bo, held.id, {"try": 1 + done}).outcome == {"try": 1}

    return lambda: mail.ack(w.bo, held.id, {"try": 1}), check


def _returning(w, action):
    return action, lambda done: one_of(w.mail(), done, [("bo", "processing")], [("bo", "new")])


@story
def nack(w):
    held = w.reserved()
    return _returning(w, lambda: mail.nack(w.bo, held.id))


@story
def roll_back(w):
    w.reserved()
    return _returning(w, lambda: delivery.roll_back(w.bo, "server"))


@story
def release(w):
    held = w.reserved()
    return _returning(w, lambda: releasing.release(w.operator, [held]))


@story
def undo_a_release(w):
    releasing.release(w.operator, [w.reserved()])
    return lambda: undo.undo(w.operator), lambda done: one_of(
        w.mail(), done, [("bo", "new")], [("bo", "processing")]
    )


@story
def dismiss(w):
    sent = mail.send(w.ada, "bo", {})
    return lambda: dismissing.dismiss(w.operator, [sent]), lambda done: one_of(
        w.mail(), done, [("bo", "new")], [("bo", "parked")]
    )


@story
def forward(w):
    sent = mail.send(w.ada, "bo", {})

    def check(done):  # two messages, so in between both are unread: at least once
        if done or w.mail() != [("bo", "new"), ("cy", "new")]:
            one_of(w.mail(), done, [("bo", "new")], [("bo", "cur"), ("cy", "new")])

    return lambda: forwarding.forward(w.operator, [sent], "cy"), check


@story
def bringstranded_mail_home(w):
    other = w.root.with_name(f"{w.root.name}-other")
    other.mkdir()
    mail.send(stand_in_agent(Fam(other), "ada"), "bo", {})
    rival = SecondRoot(other, (), 0, is_the_repos=False)

    def check(done):
        if not done:
            recovering.bring_home(w.operator, rival)
        assert (w.mail(), World(other).mail()) == ([("bo", "new")], [("bo", "cur")])

    return lambda: recovering.bring_home(w.operator, rival), check


@story
def post(w):
    return lambda: tasks.post(w.ada, {}, suggested_owner="bo"), lambda done: one_of(
        len(task_files(w.root)), done, 0, 1
    )


def _moving(w, action, before, after):
    def check(done):
        one_of(w.task()[0], done, before, after)
        if w.task()[0] == "done":
            assert w.task()[1]["result"] == {"ok": True}
        else:  # whatever was left, the task can still be finished, once
            w.clock.now = 1e10
            tasks.complete(w.cy, tasks.claim(w.cy).id, "second")
            assert (w.task()[0], w.task()[1]["owner"], w.task()[1]["result"]) == ("done", "cy", "second")

    return action, check


@story
def claim(w):
    tasks.post(w.ada, {})
    return _moving(w, lambda: tasks.claim(w.bo), "open", "claimed/bo")


@story
def heartbeat(w):
    held = w.claimed()
    return _moving(w, lambda: tasks.heartbeat(w.bo, held.id), "claimed/bo", "claimed/bo")


@story
def complete(w):
    held = w.claimed()
    return _moving(w, lambda: tasks.complete(w.bo, held.id, {"ok": True}), "claimed/bo", "done")


@story
def abandon(w):
    held = w.claimed()
    return _moving(w, lambda: tasks.abandon(w.bo, held.id), "claimed/bo", "open")


@story
def sweep(w):
    w.claimed()
    w.clock.advance(61)
    return _moving(w, lambda: tasks.sweep(w.ada), "claimed/bo", "open")


@story
def undo_a_leases_release(w):
    held = w.claimed()
    w.clock.advance(61)
    releasing.release(w.operator, [held])
    return _moving(w, lambda: undo.undo(w.operator), "open", "claimed/bo")


def _writing(w, action, before):
    def check(done):
        if not (w.root / "sessions" / "auth").exists():
            assert not done
            return
        sessions.append(w.cy, "auth", "Later")
        said = [(entry["actor"], entry["body"]) for entry in entries(w.root, "auth")]
        one_of(said, done, [*before, ("cy", "Later")], [*before, ("bo", "Mine"), ("cy", "Later")])

    return action, check


@story
def start_a_session(w):
    return _writing(w, lambda: sessions.start(w.bo, "auth", "ada,cy", "Mine"), [])


@story
def append(w):
    sessions.start(w.ada, "auth", "ada,bo,cy", "First")
    return _writing(w, lambda: sessions.append(w.bo, "auth", "Mine", kind="closeout"), [("ada", "First")])


@story
def archive(w):
    sessions.start(w.ada, "auth", "ada", "First")

    def check(done):
        one_of((w.root / "sessions/auth/ARCHIVED").exists(), done, False, True)
        assert [entry["body"] for entry in entries(w.root, "auth")] == ["First"]

    return archiving.archive(w.operator, ["auth"]).proceed, check


@story
def compact(w):
    sessions.start(w.ada, "auth", "ada", "First")
    path, whole = w.root / "sessions/auth/minutes.md", minutes.render(session.load(w.fam, "auth"))
    return lambda: closing.compact(w.operator, ["auth"]), lambda done: one_of(
        path.exists() and path.read_text(), done, False, whole
    )


@story
def close(w):
    top = w.checkout()
    sessions.start(w.ada, "auth", "ada", "First")

    def check(done):
        if not (w.root / "sessions/auth/ARCHIVED").exists():
            assert not done
            closing.close(w.operator, ["auth"]).proceed()
        assert git(top, "log", "--format=%s") == "Add the minutes of session auth\nStart"
        assert "First" in git(top, "show", f"HEAD:{MINUTES}")

    return closing.close(w.operator, ["auth"]).proceed, check


@story
def submit_a_proposal(w):
    _, made = w.branch()
    return lambda: reviewing.submit(w.ada, made, "Paging", reviewers="bo"), lambda done: one_of(
        [logs.find(w.fam, each).commit for each in logs.ids(w.fam)], done, [], [made]
    )


@story
def merge(w):
    top, made = w.branch()
    proposal = reviewing.submit(w.ada, made, "Paging", reviewers="bo")
    reviewing.approve(w.bo, proposal.id, made)

    def check(done):
        left = logs.find(w.fam, proposal.id)
        one_of(left.state, done, "open", "merged")
        if left.damage:  # the record of the merge is torn, and the trunk tells
            assert change_of(w.fam, left).reasons == ("It is merged.",)
        elif left.state == "open":
            merging.merge(w.operator, proposal.id).proceed()
            assert logs.find(w.fam, proposal.id).state == "merged"
        assert (last_landed(top), git(top, "log", "--format=%s")) == (made, "Work\nStart")

    return merging.merge(w.operator, proposal.id).proceed, check


@story
def open_a_contract(w):
    return lambda: book.open_contract(w.ada, "bo", "A benchmark", "1h"), lambda done: one_of(
        (len((live := book.live(w.fam)).contracts), live.problems), done, (0, ()), (1, ())
    )


@story
def deliver_a_contract(w):
    owed = book.open_contract(w.ada, "bo", "A benchmark", "1h")

    def check(done):
        states = [contract.status for contract in (*book.live(w.fam).contracts, *book.closed(w.fam))]
        one_of(states, done, ["outstanding"], ["consumed"])

    return lambda: book.deliver(w.bo, owed.id, "Here"), check


@story
def save_a_context(w):
    context.save(w.bo, "One")
    return lambda: context.save(w.bo, "Two"), lambda done: one_of(
        [v.text for v in context.history(w.fam, "bo")], done, ["One"], ["Two", "One"]
    )


@pytest.mark.parametrize("how", ["kill", "full disk"])
@pytest.mark.parametrize("name", scaled([name for name in STORIES if name not in WITH_GIT], list(STORIES)))
def test_a_write_stopped_at_any_step_happens_once_or_not_at_all(tmp_path, name, how):
    for step in itertools.count(1):
        (root := tmp_path / str(step)).mkdir()
        action, check = STORIES[name](World(root))
        end = stopped_at(step, how, action)
        assert end != BROKE, f"step {step} gave an error that is not a refusal"
        check(end in (DONE, NEVER_STOPPED))
        shutil.rmtree(root)
        if end == NEVER_STOPPED:
            break
    assert step > 3
