import pytest

from famstore import mail
from famstore.fam import settings
from support.stories import put, trouble


@pytest.mark.parametrize("value", ["120", "120.0", '"120s"', '"2m"', '" 2 M"'])
def test_stuck_after_decides_when_a_reservation_is_stuck(fam, ada, bo, clock, value):
    put(settings.path(fam), f"\ufeff[thresholds]\r\nstuck_after = {value}")
    mail.send(ada, "bo", {})
    mail.receive(bo)
    clock.advance(120)
    assert trouble(fam) == []
    clock.advance(1)
    assert [finding.kind for finding in trouble(fam)] == ["stuck_reservation"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('stuck_after = "soon"', "'soon' is not a duration"),
        ("stuck_after = 0", "It must be longer than zero"),
        ("stuck_afer = 5", "Did you mean stuck_after?"),
        ("stuck_after = 10m", "it is not TOML"),
    ],
)
def test_a_wrong_setting_keeps_its_default_and_is_shown(fam, line, problem):
    put(settings.path(fam), f"[thresholds]\n{line}\n")
    (finding,) = trouble(fam)
    assert (finding.id, settings.load(fam).thresholds.stuck_after) == (".famtui/settings.toml", 600)
    assert problem in finding.why


@pytest.mark.parametrize(
    ("text", "table", "problem"),
    [
        ('[keys]\nrelase = "R"', "keys", "Did you mean release?"),
        ('[keys]\nrelease = "Ctrl-R"', "keys", "Give one character"),
        ('[console]\ntheme = "drak"', "console", "Did you mean dark?"),
        ('[profile.default]\ncommands = ["true"]', "", "Did you mean profiles?"),
    ],
)
def test_the_store_judges_every_setting_and_says_in_which_table(fam, text, table, problem):
    put(settings.path(fam), text)
    chosen = settings.load(fam)
    assert (list(chosen.problems_in), chosen.keys, chosen.console.theme) == ([table], {}, "")
    assert problem in chosen.problems[0]
