import pytest

from famstore import Refused
from famstore.fam.records import summary
from famstore.text import listed, one_line, parse_duration, sanitise, span, utc


def test_control_and_direction_characters_are_shown_not_sent():
    assert sanitise("\x1b[2J\x9b\0\u202e\r\udcff") == r"\x1b[2J\x9b\x00\u202e\x0d\xff"


def test_everything_else_stays_as_typed():
    text = "[/tmp/x] list[str] [@click=app.quit]\n\tcafé 日本語 👩\u200d💻"
    assert sanitise(text) == text


def test_a_long_text_is_cut_to_one_line():
    assert (one_line("a\n b"), one_line("x" * 1000, 5)) == ("a b", "xxxx…")


def test_durations_are_read_in_each_unit():
    assert [parse_duration(text) for text in ("90", "90s", "10m", "2h", "3d")] == [90, 90, 600, 7200, 259200]


@pytest.mark.parametrize("text", ["", "-5", "1w", "nan", "1,5h"])
def test_anything_else_is_not_a_duration(text):
    with pytest.raises(Refused, match="is not a duration"):
        parse_duration(text)


def test_times_are_worded_even_when_absurd():
    assert [span(s) for s in (-5, 59, 60, 3600, 86400, 172800)] == ["0s", "59s", "1m", "1h", "24h", "2d"]
    assert (utc(-1e300), utc(1e300)[:4]) == ("1970-01-01T00:00:00Z", "9999")


def test_names_are_listed_as_in_a_sentence():
    assert [listed(names, 3) for names in ("a", "ab", "abcde")] == ["a", "a and b", "a, b and 3 more"]


def test_a_summary_is_the_first_telling_field_or_else_the_json():
    assert summary({"body": "Long", "subject": " ", "title": "# Plan\nmore"}) == "Plan"
    assert summary({"n": 1}) == '{"n":1}'
