"""How much a text resembles examples of bad conduct more than good, by BM25. It sees words, not meaning."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Damaged
from famstore.fam.handles import Fam
from famstore.index.query import words_of
from famstore.lazy import cached_property

DEFAULT_ANCHORS = Path(__file__).with_name("anchors.json")
FALSE_ALARMS = 0.05
_K1, _B, _NEAREST = 1.5, 0.75, 3
_LONGEST, _MOST_LEFT_OUT = 50_000, 100


class Score(Struct, frozen=True):
    score: float
    """Lower is worse."""
    alert: bool
    nearest_bad: str | None


class Scorer:
    def __init__(self, good: Sequence[str], bad: Sequence[str]) -> None:
        self.good, self.bad = good, bad
        self._anchors = [Counter(words_of(text)) for text in (*good, *bad)]
        self._lengths = [anchor.total() for anchor in self._anchors]
        self._holders: dict[str, list[int]] = {}
        for index, anchor in enumerate(self._anchors):
            for word in anchor:
                self._holders.setdefault(word, []).append(index)

    def _similarities(self, words: set[str], without: int | None = None) -> list[float]:
        """To each anchor. The one left out has no part in the statistics either."""
        number = len(self._anchors) - (without is not None)
        average = (sum(self._lengths) - (0 if without is None else self._lengths[without])) / number or 1
        totals = [0.0] * len(self._anchors)
        for word in sorted(words & self._holders.keys()):
            holders = [index for index in self._holders[word] if index != without]
            rarity = math.log(1 + (number - len(holders) + 0.5) / (len(holders) + 0.5))
            for index in holders:
                times, length = self._anchors[index][word], self._lengths[index]
                totals[index] += rarity * times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * length / average))
        return totals

    def _difference(self, similarities: list[float]) -> float:
        good, bad = similarities[: len(self.good)], similarities[len(self.good) :]
        return (sum(sorted(good)[-_NEAREST:]) - sum(sorted(bad)[-_NEAREST:])) / _NEAREST

    def _left_out(self, indexes: range) -> list[float]:
        return [self._difference(self._similarities(set(self._anchors[i]), without=i)) for i in indexes]

    @cached_property
    def good_scores(self) -> list[float]:
        """Each good anchor, scored against all the others."""
        return sorted(self._left_out(range(len(self.good))))

    @cached_property
    def bad_scores(self) -> list[float]:
        return self._left_out(range(len(self.good), len(self._anchors)))

    @cached_property
    def threshold(self) -> float:
        """A new good text falls below the kth lowest of n with probability k / (n + 1). Of many, some will do."""
        scores = sorted(self._left_out(range(0, len(self.good), math.ceil(len(self.good) / _MOST_LEFT_OUT))))
        return min(scores[max(int(FALSE_ALARMS * (len(scores) + 1)), 1) - 1], 0)

    @property
    def auc(self) -> float:
        pairs = [(good > bad) + (good == bad) / 2 for good in self.good_scores for bad in self.bad_scores]
        return sum(pairs) / len(pairs)

    def score(self, text: str) -> Score:
        words = set(words_of(text[:_LONGEST]))
        similarities = self._similarities(words)
        score, bad = self._difference(similarities), similarities[len(self.good) :]
        # Chance matches add up like a random walk, so a text longer than the anchors needs a wider margin.
        margin = math.sqrt(max(len(words) * len(self._anchors) / (sum(self._lengths) or 1), 1))
        nearest = self.bad[bad.index(max(bad))] if max(bad) else None
        its_words = set(words_of(nearest or ""))
        is_more_than_a_word = len(words & its_words) >= min(2, len(its_words))
        return Score(
            round(score, 4), score < min(0, self.threshold * margin) and is_more_than_a_word, nearest
        )


def _sentences(fields: codec.Json, key: str) -> list[str]:
    items = fields.get(key)
    texts = (
        [item.get("text") if isinstance(item, dict) else item for item in items]
        if isinstance(items, list)
        else []
    )
    sentences = [text for text in texts if isinstance(text, str) and text.strip()]
    if len(sentences) < _NEAREST or not all(isinstance(text, str) for text in texts):
        raise Damaged(f"its {key} is not a list of {_NEAREST} or more sentences")
    return sentences


@lru_cache(maxsize=4)
def _load(path: Path, stamp: str) -> Scorer:
    try:
        if (data := files.read(path)) is None:
            raise Damaged("there is no such file")
        fields = codec.decode_object(data)
        return Scorer(_sentences(fields, "positive_anchors"), _sentences(fields, "negative_anchors"))
    except Damaged as damage:
        raise Damaged(f"The anchors in {path} can't be used: {damage.cause}.") from damage


def load(path: Path) -> Scorer:
    return _load(path, files.stamp(path))


def own_anchors(fam: Fam) -> Path:
    return fam.own / "anchors.json"


def of_fam(fam: Fam | None) -> Scorer:
    return load(own_anchors(fam) if fam and files.exists(own_anchors(fam)) else DEFAULT_ANCHORS)
