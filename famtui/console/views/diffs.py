"""One file of a diff as the parts of a document: what became of it, then each line with its critiques."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import groupby, pairwise

from famstore.diffs.comparison import BINARY, GENERATED, Comparison, File
from famstore.diffs.patch import ADDED, HUNK, REMOVED, SAME, Line
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.oversight.reading.reading import placed
from famstore.proposals.fold import Event, Proposal
from famstore.text import count, short
from famtui.console import syntax, tones
from famtui.console.content import GAP, Block, Cell, Code, LazyParts, Part, Span, heading, line
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN

_LOOKS = {ADDED: (GOOD, tones.ADDED, tones.ADDED_WORD), REMOVED: (BAD, tones.REMOVED, tones.REMOVED_WORD)}
_MODES = {"100755": "executable", "100644": "a plain file", "120000": "a link"}
_PREVIEW_LINES, _PREVIEW_FILES = 150, 30


def critique_block(proposal: Proposal, critique: Event, *, cite: bool = False) -> Block:
    state = "minor" if critique.severity == "minor" else "answered"
    tone, state = (BAD, "blocking") if critique in proposal.standing else (ACCENT, state)
    words = ["you"] if critique.actor == OPERATOR else [critique.actor]
    words += [] if (critique.actor, state) == (OPERATOR, "minor") else [state]
    words += [f"on {critique.where}"] if cite else []
    words += [f"before revision {short(proposal.commit)}"] if critique.commit != proposal.commit else []
    quoted = f"\n{critique.cited}" if cite and critique.cited else ""
    return Block(((f"{', '.join(words)}: ", tone), critique.text[:8000], (quoted, DIM)), ("  ▲ ", tone))


def critiques(proposals: list[Proposal], but_on: Container[str] = ()) -> Part:
    """Each with the line that it cites, less those on these files."""
    return tuple(
        critique_block(one, each.event, cite=True)
        for one in proposals
        for each in one.critiques
        if each.event.file not in but_on
    )


def size_of(one: File) -> str:
    if one.size:
        return (
            f"{one.size / 1e6:,.1f} MB"
            if one.size >= 1e5
            else f"{one.size / 1e3:.1f} kB"
            if one.size > 999
            else f"{one.size} B"
        )
    return " ".join(f"{sign}{number}" for sign, number in (("+", one.added), ("−", one.removed)) if number)


def totals(found: Sequence[File]) -> list[Cell]:
    added, removed = sum(one.added for one in found), sum(one.removed for one in found)
    return [count(len(found), "file"), (f" +{added:,}", GOOD), (f" −{removed:,}", WARN)]


def name_of(one: File) -> str:
    return f"{one.was} → {one.path}" if one.was else one.path


def _what_became_of(one: File) -> Iterator[str]:
    old, new = (short(each) for each in one.objects)
    if one.was:
        yield f"Renamed from {one.was}{'' if old != new else ', and not changed'}."
    if one.is_submodule:
        ends = {"A": f"is added, at commit {new}", "D": f"is removed from commit {old}"}
        yield f"A submodule {ends.get(one.status, f'moves from commit {old} to {new}')}."
    elif one.status in "AD":
        kind = {"100755": "executable file", "120000": "link"}.get(max(one.modes), "file")
        empty = "" if one.added or one.removed or one.size else ", empty"
        yield f"{'New' if one.status == 'A' else 'Deleted'} {kind}{empty}."
    elif one.modes[0] != one.modes[1]:
        yield "It was {}, and is now {}.".format(*(_MODES.get(mode, "of another kind") for mode in one.modes))


def _pieces(spans: list[Span], marks: list[tuple[syntax.Range, str]]) -> tuple[tuple[str, str, str], ...]:
    """The spans, cut wherever a mark starts or ends. A later mark wins."""
    pieces, at = [], 0
    for text, tone in spans:
        cuts = {
            at,
            at + len(text),
            *(edge for edges, _ in marks for edge in edges if at < edge < at + len(text)),
        }
        for start, end in pairwise(sorted(cuts)):
            ground = next((name for (first, last), name in reversed(marks) if first <= start < last), "")
            pieces.append((text[start - at : end - at], tone, ground))
        at += len(text)
    return tuple(pieces)


class _Chunk:
    """Some hundreds of lines. Each side of each hunk is lexed by itself, and only as far as it is shown."""

    def __init__(self, lines: list[Line], language: str) -> None:
        self.lines, self._spans = lines, dict[int, list[Span]]()
        self._sources: dict[int, Iterator[tuple[int, list[Span]]]] = {}
        self.partners: dict[int, int] = {}
        for _, group in groupby(range(len(lines)), lambda n: lines[n].kind == HUNK):
            hunk = list(group)
            for kinds in ((SAME, REMOVED), (SAME, ADDED)):
                side = [n for n in hunk if lines[n].kind in kinds]
                source = zip(side, syntax.coloured([lines[n].text for n in side], language), strict=True)
                self._sources |= dict.fromkeys(side, source)
        numbered = (n for n, each in enumerate(lines) if each.number or each.kind == HUNK)
        runs = [(kind, list(run)) for kind, run in groupby(numbered, lambda n: lines[n].kind)]
        for (before, old), (after, new) in pairwise(runs):
            if (before, after) == (REMOVED, ADDED):
                self.partners |= dict(zip(old, new, strict=False)) | dict(zip(new, old, strict=False))

    def spans(self, position: int) -> list[Span]:
        while position not in self._spans:
            number, spans = next(self._sources[position])
            self._spans[number] = spans
        return self._spans[position]


class Page(LazyParts):
    """Its first part is about the file, and the part after each row's number is that row."""

    def __init__(
        self, comparison: Comparison, one: File, proposals: list[Proposal], *, folded: bool, sought: str = ""
    ) -> None:
        self.file, self.patch, self.folded = one, comparison.patch(one), folded
        self.critiques = placed(comparison, one, proposals)
        self._language, self._sought = syntax.language_of(one.path), sought
        self._chunk = lru_cache(4)(lambda index: _Chunk(self.patch.chunk(index), self._language))
        super().__init__(1 if folded or one.is_submodule else 1 + self.patch.rows, lru_cache(500)(self._made))

    def _made(self, index: int) -> Part:
        if index:
            return Block(code=self._code(index - 1)), *(
                critique_block(*each) for each in self.critiques.get(index - 1, ())
            )
        notes = list(_what_became_of(self.file))
        if self.folded:
            what = {BINARY: "a binary file", GENERATED: "a generated file"}.get(
                self.file.fold, "a large file"
            )
            notes.append(f"Folded: {what}, {size_of(self.file)}. Enter shows it.")
        apart = (
            each for row, said in self.critiques.items() if row is None or len(self) == 1 for each in said
        )
        return *(line((note, DIM)) for note in notes), *(critique_block(*each, cite=True) for each in apart)

    def _code(self, row: int) -> Code:
        index, position = self.patch.place(row)
        chunk, width = self._chunk(index), len(str(self.patch.highest))
        one = chunk.lines[position]
        old, new = one.old_number, one.number * (one.kind != REMOVED)
        numbers = (f"{old or '':>{width}}", f"{new or '':>{width}}")
        if not one.number:
            is_hunk = one.kind == HUNK
            words = f"@{one.text}" if is_hunk else one.text.strip()
            return Code(numbers, (" ", PLAIN), ((words.removesuffix("\r"), ACCENT if is_hunk else DIM, ""),))
        tone, background, of_words = _LOOKS.get(one.kind, (PLAIN, "", ""))
        other = chunk.lines[chunk.partners[position]].text if position in chunk.partners else None
        marks = (
            [(each, of_words) for each in syntax.changed_words(one.text, other)] if other is not None else []
        )
        if self._sought:
            marks += (
                (each.span(), tones.MATCH) for each in re.finditer(re.escape(self._sought), one.text, re.I)
            )
        pieces = _pieces(chunk.spans(position), marks[:50])
        if one.text.endswith("\r") and (
            other is None or other.endswith("\r")
        ):  # it is shown only as a change
            pieces = (*pieces[:-1], (pieces[-1][0][:-1], *pieces[-1][1:]))
        if one.unshown:
            pieces += ((f" … and {one.unshown:,} more bytes", WARN, ""),)
        return Code(numbers, (one.kind, tone), pieces, background)


def file_lines(found: Sequence[File]) -> list[Part]:
    parts: list[Part] = [(GAP, line(*totals(found)))]
    parts += [(Block((name_of(one),), (f"{size_of(one):>11}  ", DIM)),) for one in found[:_PREVIEW_FILES]]
    more = len(found) - _PREVIEW_FILES
    return parts + ([(line((f"and {more:,} more", DIM)),)] if more > 0 else [])


_previews: dict[tuple[object, ...], list[Part]] = {}


def _preview(fam: Fam, base: str, commit: str, proposals: list[Proposal]) -> list[Part]:
    with closing(Comparison(registry.operator_checkout(fam))) as comparison:
        comparison.compare(base, commit)
        found = comparison.files
        if sum(one.added + one.removed for one in found) > _PREVIEW_LINES or len(found) > _PREVIEW_FILES:
            return [*((GAP, block) for block in critiques(proposals)), *file_lines(found)]
        comparison.read_patches()
        names = {name for one in found for name in (one.path, one.was or one.path)}
        parts: list[Part] = [(GAP, block) for block in critiques(proposals, but_on=names)]
        for one in found:
            parts += [
                (GAP, line((name_of(one), STRONG))),
                *Page(comparison, one, proposals, folded=bool(one.fold)),
            ]
        return parts


def preview(fam: Fam, base: str, commit: str, proposals: list[Proposal]) -> list[Part]:
    """For a detail pane: a small diff whole, and of a larger one only its files. Git is asked once."""
    key = (fam.root, base, commit, *(len(one.history) for one in proposals), *(one.id for one in proposals))
    if key not in _previews:
        for oldest in list(_previews)[:-15]:
            del _previews[oldest]
        try:
            _previews[key] = _preview(fam, base, commit, proposals)
        except Refused as refusal:
            _previews[key] = [heading(f"The diff can't be shown: {refusal.cause}"), critiques(proposals)]
    return _previews[key]
