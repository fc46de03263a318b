"""Since you last looked."""

from famstore import mail, sessions, tasks
from famstore.disk import files
from famstore.oversight.actions.dismissing import dismiss
from famstore.oversight.actions.snoozing import catch_up
from famstore.oversight.actions.undo import undo
from famstore.oversight.reports.brief import Briefer
from famstore.oversight.snapshot.observer import Observer
from famstore.sessions import Handoff
from support.loops import wait_until
from support.stories import claimed_task, foreign_message, put


def brief(fam):
    observer = Observer(fam)
    return Briefer(observer.history).brief(observer.snapshot())


def test_it_lists_what_was_finished_and_decided_and_counts_the_rest(fam, ada, operator):
    tasks.complete(ada, claimed_task(ada).id)
    dismiss(operator, [tasks.post(ada, {"text": "Cancelled, so not done"})])
    mail.send(ada, "bo,cy", {})
    foreign_message(fam)
    sessions.start(ada, "auth", "ada")
    sessions.append(ada, "auth", "Over to you", handoff=Handoff("Measure it", "retry.kt", "A number"))
    sessions.append(ada, "auth", "Use tokens", kind="decision")
    sessions.append(ada, "auth", "All agreed", kind="closeout")
    shown = brief(fam)
    assert {title: [item.summary for item in items] for title, items in shown.sections().items()} == {
        "Tasks done": ["Migrate auth tables"],
        "Decisions": ["Use tokens"],
        "Handoffs": ["Measure it"],
        "Sessions ended": ["All agreed"],
    }
    assert shown.counts()[4:] == ["2 messages", "2 tasks posted", "3 entries"]


def test_catching_up_skips_nothing_that_came_after_what_was_shown(fam, ada, operator, clock):
    mail.send(ada, "bo", {})
    clock.advance(5)
    shown = brief(fam)
    clock.advance(5)
    tasks.complete(ada, claimed_task(ada).id)
    catch_up(operator, shown.until)
    assert brief(fam).counts() == ["1 task done", "1 task posted"]
    undo(operator)
    assert brief(fam).counts() == ["1 task done", "1 message", "1 task posted"]


def test_an_older_brief_does_not_move_the_mark_back(fam, operator, clock):
    catch_up(operator, clock())
    catch_up(operator, clock() - 60)
    assert brief(fam).since == clock()


def test_without_a_readable_mark_it_covers_a_day(fam, ada, clock):
    put(fam.own / "caught-up", "nan")
    mail.send(ada, "bo", {})
    clock.advance(86399)
    assert (brief(fam).marked, brief(fam).counts()) == (False, ["1 message"])
    clock.advance(2)
    assert brief(fam).counts() == []


def test_a_done_task_that_is_mended_in_place_joins_the_brief(fam, ada):
    done = tasks.complete(ada, claimed_task(ada).id)
    path = fam.root / "tasks/done" / done.file_name
    whole, observer = path.read_bytes(), Observer(fam)
    path.write_bytes(whole[:20])
    briefer = Briefer(observer.history)
    wait_until(lambda: not files.is_fresh(path.parent))
    assert briefer.brief(observer.snapshot()).tasks_done == []
    path.write_bytes(whole)
    assert [item.id for item in briefer.brief(observer.snapshot()).tasks_done] == [done.id]
