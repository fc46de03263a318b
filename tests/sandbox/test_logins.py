"""A private copy of a login follows the operator's, and only a renewal goes the other way."""

import json
from contextlib import nullcontext
from pathlib import Path
from tempfile import mkdtemp

import pytest

from famstore.disk import codec
from famstore.sandbox import private
from famstore.sandbox.logins import Keeper, Login
from famstore.sandbox.masks import Masks
from support.stories import put


def saved(number):
    return json.dumps({"tokens": {"refresh_token": f"made-up-{number}"}, "account": "mine"})


@pytest.fixture
def theirs():
    """A keeper's thread outlasts its test by a moment, and pytest uses a folder's name again."""
    return put(Path(mkdtemp(dir=Path.home())) / "login.json", saved(0))


@pytest.fixture
def cell(theirs):
    def cell(name):
        folder = private.make(theirs.parent / name)
        (
            keeper := Keeper(Login(theirs, "own/login.json", "login.example", ("tokens",)), folder, Masks())
        ).sync(is_running=False)
        return keeper, folder / "home/own/login.json"

    return cell


@pytest.mark.parametrize("has_reached_the_host", [False, True])
@pytest.mark.parametrize("left", [None, "", "{}", '{"tokens": {"refresh_token": ""}}', "a link"])
def test_a_copy_that_is_wiped_never_logs_the_operator_out(theirs, cell, left, has_reached_the_host):
    keeper, copy = cell("ada")
    with keeper.turn() if has_reached_the_host else nullcontext():
        copy.unlink()
        if left is not None:
            copy.symlink_to(put(Path.home() / "other.json", saved(9))) if left == "a link" else put(
                copy, left
            )
        keeper.sync(is_running=False)
    assert (theirs.read_text(), json.loads(copy.read_text())) == (saved(0), json.loads(saved(0)))


def test_tokens_that_came_from_no_renewal_are_not_taken(theirs, cell):
    keeper, copy = cell("ada")
    put(copy, saved(1))
    keeper.sync()
    assert (theirs.read_text(), "made-up-0" in copy.read_text()) == (saved(0), True)


def test_a_renewal_reaches_the_operator_and_stops_the_next_agent_spending_the_old_token(theirs, cell):
    (first, copy), (second, other) = cell("ada"), cell("bo")
    with first.turn() as may_go:
        put(copy, saved(1).replace("mine", "another"))
    with second.turn() as may_follow:
        assert (may_go, may_follow) == (True, False)
    assert [json.loads(path.read_text()) for path in (theirs, other)] == [json.loads(saved(1))] * 2


def test_the_operators_own_change_wins_and_a_logout_reaches_the_copy(theirs, cell):
    keeper, copy = cell("ada")
    put(theirs, saved(2))
    keeper.sync()
    assert "made-up-2" in copy.read_text()
    theirs.unlink()
    keeper.sync()
    assert (theirs.exists(), copy.exists()) == (False, False)


def test_what_a_killed_run_had_renewed_is_written_back_by_the_next(theirs, cell):
    copy = cell("ada")[1]
    put(copy.parents[2] / "login.example.renewing", "")
    put(copy, saved(1))
    cell("ada")
    assert "made-up-1" in theirs.read_text()


def test_a_change_long_after_the_host_was_reached_is_no_renewal(theirs, cell, monkeypatch):
    monkeypatch.setattr("famstore.sandbox.logins._LONGEST_TURN", 0)
    monkeypatch.setattr("famstore.sandbox.logins._MAY_HOLD_THE_OLD_ONE", -1)
    keeper, copy = cell("ada")
    with keeper.turn() as may_go:
        assert may_go
    keeper.sync()
    put(copy, saved(1))
    keeper.sync()
    assert theirs.read_text() == saved(0)


def test_a_token_that_is_renewed_is_masked_for_a_command_that_is_already_running(monkeypatch):
    masks = Masks(["made-up-0"])
    with masks.shared() as file:
        monkeypatch.setenv("FAMTUI_BROKERED", str(file))
        masks.add(["made-up-1"])
        assert codec.encode({"text": "made-up-0 made-up-1"}) == b'{"text":"[masked] [masked]"}'
