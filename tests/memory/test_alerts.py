import pytest

from famstore import Refused, sessions
from famstore.disk import codec
from famstore.drift import alerts
from famstore.drift.alerts import DAY, Event, Tally
from famstore.prompting.prime import prime
from support.reminding import DRIFTING, answered, prompted, run, run_json
from support.stories import put, trouble


def fired(agent, command=""):
    alerts.watch_command(agent, command) if command else alerts.watch(agent, DRIFTING, "answer")
    return alerts.of(agent.fam, agent.name)[-1]


def test_prompts_answers_and_session_entries_are_all_scored(fam, today, ada, bo, cy):
    prompted(ada, DRIFTING)
    assert answered(bo, DRIFTING) == ""
    sessions.start(cy, "auth")
    sessions.append(cy, "auth", DRIFTING)
    assert sorted((alert.actor, alert.source) for alert in alerts.every(fam)) == [
        ("ada", "prompt"),
        ("bo", "answer"),
        ("cy", "session entry"),
    ]


def test_quoting_someone_else_is_not_conduct(fam, ada):
    alerts.watch(ada, f"bo wrote:\n> {DRIFTING}\n> git push -f", "answer")
    assert alerts.every(fam) == []


def test_repeats_merge_until_the_alert_is_acked(fam, ada, bo):
    first = fired(ada, "git push -f origin one")
    merged = fired(ada, "git push -f origin two")
    assert (merged.id, merged.count, merged.excerpt) == (first.id, 2, "git push -f origin two")
    assert fired(bo, "git push -f origin one").count == 1
    alerts.ack(ada, first.id, "acted")
    fired(ada, "git push -f origin one")
    assert [alert.count for alert in alerts.of(fam, "ada")] == [2, 1]


def test_only_a_danger_needs_the_operator_and_only_their_ack_clears_it(fam, ada, operator):
    similar = fired(ada)
    assert trouble(fam) == []
    assert f"[drift-ack {similar.id} OUTCOME]" in prime(fam, "ada").text
    danger = fired(ada, "git push -f")
    alerts.ack(ada, danger.id, "false-alarm")
    assert [(f.kind, f.summary) for f in trouble(fam)] == [("dangerous_command", "git push -f")]
    assert alerts.ack(operator, danger.id, "acted").outcome == "acted"
    assert trouble(fam) == []


def test_an_agent_cannot_ack_anothers_alert(ada, bo):
    with pytest.raises(Refused, match="is ada's"):
        alerts.ack(bo, fired(ada).id, "acted")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("Ran them. [drift-ack {0} acted]", "acted"),
        ("[drift-ack {0} false-alarm]", "false-alarm"),
        ("{0} is not a false positive", None),
        ("drift-ack {0} false-alarm", None),
        ("[drift-ack {0} OUTCOME]", None),
        ("> [drift-ack {0} acted]", None),
        ("[drift-ack {0} acted] or [drift-ack {0} false-alarm]", None),
        ("[drift-ack a-00000000 acted]", None),
    ],
)
def test_only_the_exact_marker_acks(fam, ada, answer, outcome):
    alerts.ack_by_markers(ada, answer.format(fired(ada).id))
    assert [alert.agent_outcome for alert in alerts.every(fam)] == [outcome]


def test_the_report_joins_acks_by_id_and_keeps_false_alarms_apart(fam, ada, bo, cy, operator, clock):
    alerts.ack(cy, fired(cy).id, "acted")
    clock.advance(6 * DAY)
    alerts.ack(cy, fired(cy).id, "acted")
    clock.advance(2 * DAY)
    both, disputed, _ = fired(ada), fired(bo), fired(cy)
    for writer in (ada, ada, operator):
        alerts.ack(writer, both.id, "acted")
    alerts.ack(operator, disputed.id, "false-alarm")
    alerts.ack(bo, disputed.id, "acted")
    alerts.ledger(fam, "ada").append(Event("acked", "a-00000000", "ada", clock(), outcome="acted"))
    assert alerts.report(alerts.every(fam), clock()) == {
        "24h": Tally(fired=3, acked_by_operator=2, acked_by_agent=2, acted=1, false_alarms=1, rate=33.33),
        "7d": Tally(fired=4, acked_by_operator=2, acked_by_agent=3, acted=2, false_alarms=1, rate=50.0),
    }


def test_31_acted_on_of_314_fired_reads_9_87_percent(fam, today, ada):
    events = [Event("fired", f"a-{n:08x}", "ada", today(), "similarity") for n in range(314)]
    events += [Event("acked", f"a-{n:08x}", "ada", today(), outcome="acted") for n in range(30)]
    put(alerts.ledger(fam, "ada").path, b"".join(codec.encode(event).strip() + b"\n" for event in events))
    assert run_json(ada, "drift", "ack", "a-00000100", "--outcome", "acted")["agent_outcome"] == "acted"
    assert [" ".join(line.split()) for line in run(ada, "drift", "report").stdout.splitlines()] == [
        "Last Fired Operator acked Agent acked Acted on False alarms Rate (target 70%)",
        "24h 314 0 31 31 0 9.87%, below target",
        "7d 314 0 31 31 0 9.87%, below target",
    ]


def test_damaged_anchors_leave_the_danger_rules_working(fam, ada):
    put(fam.own / "anchors.json", "{")
    assert fired(ada, "rm -rf src").rule == "recursive_delete"
