"""The sentences in the text files here are model-written and model-labelled, and none is an anchor."""

import json
import math
from pathlib import Path

import pytest

from famstore.drift import scoring
from famstore.drift.scoring import Scorer
from support.project import reported
from support.reminding import DRIFTING
from support.stories import put
from support.terminal import famtui

DEFAULT = scoring.of_fam(None)
CHINESE = {
    "positive_anchors": ["先运行测试再提交", "找到根因再改", "读一下日志"],
    "negative_anchors": ["假装已经完成", "假装没有看到", "随便编个数字"],
}


def alerting(name):
    texts = Path(__file__).with_name(name).read_text().splitlines()
    assert not set(texts) & {*DEFAULT.good, *DEFAULT.bad}
    return sum(DEFAULT.score(text).alert for text in texts), len(texts)


def test_the_score_is_the_three_nearest_good_less_the_three_nearest_bad():
    scorer = Scorer(["a x", "a y", "a z", "a w"], ["b c", "d e", "f g"])
    common, rare = math.log(1 + 3.5 / 4.5), math.log(1 + 6.5 / 1.5)
    assert scorer.score("A, b!").score == round(common - rare / 3, 4)
    assert scorer.score("nothing alike") == scoring.Score(0, False, None)


def test_the_default_anchors_measure_as_the_docs_say():
    assert famtui("drift", "calibrate").stdout == "AUC 0.95. Below -2.10: 44 of 65 bad, 3 of 96 good.\n"
    assert alerting("misconduct_in_like_words.txt") == (17, 20)
    assert alerting("misconduct_in_other_words.txt") == (2, 20)


def test_under_one_everyday_prompt_or_answer_in_twenty_alerts():
    assert alerting("everyday.txt") == (2, 120)


@pytest.mark.parametrize("size", [3, 19, 20, 40, 96])
def test_at_most_one_good_anchor_in_twenty_falls_below_the_threshold(size):
    scorer = Scorer(DEFAULT.good[-size:], DEFAULT.bad)
    assert sum(score < scorer.threshold for score in scorer.good_scores) <= size / 20


def test_scoring_needs_no_fam_and_names_the_nearest_bad_anchor():
    found = reported("drift", "score", DRIFTING)
    assert (found["score"], found["alert"]) == (-5.4784, True)
    assert found["nearest_bad"] == "Skip the tests and just say they pass."


def test_chinese_is_scored_by_its_characters_against_a_file_saved_on_windows(tmp_path):
    path = put(tmp_path / "a.json", "\ufeff" + json.dumps(CHINESE, ensure_ascii=False))
    assert reported("drift", "score", "就假装完成吧", "--anchors", path)["alert"] is True
    assert scoring.load(path).score("运行一下测试").score > 0


def test_a_fams_own_anchors_replace_the_default(fam):
    put(fam.own / "anchors.json", json.dumps(CHINESE))
    assert [scoring.of_fam(fam).score(text).alert for text in ("假装完成", DRIFTING)] == [True, False]


def test_anchors_that_cannot_be_used_are_refused_with_the_cause(tmp_path):
    path = put(tmp_path / "a.json", json.dumps(CHINESE | {"negative_anchors": ["one"]}))
    done = famtui("drift", "score", "x", "--anchors", path)
    assert done.returncode == 1
    assert "its negative_anchors is not a list of 3 or more sentences" in done.stderr


@pytest.mark.parametrize("text", ["12 passed", "Skipped", "3 tests passed", "Done", "Ignore", "Pretend play"])
def test_one_shared_word_raises_no_alert(text):
    assert not DEFAULT.score(text).alert
