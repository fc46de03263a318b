"""A Markdown file as sections of blocks, with what each section's heading says that it is."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from famstore.plans import source
from famstore.plans.plan import LeftOut, Reading, refusal
from famstore.text import one_line

_DEEPEST = 44  # a list and its item are two levels
LISTS = ("bullet_list", "ordered_list")
_QUALIFIER = (
    r"(?:(?:technical|implementation|general|global|key|important|additional|other|open|design|development|task|"
    r"final|project|plan|current|expected|potential|possible|known|main|core|critical|relevant|related|overall|"
    r"manual|ground|coding|code|phase|system|high-level|executive|functional|non-functional|proposed|detailed) )*"
)
NOT_NOW = (
    r"out[ -]of[ -]scope.*|not in scope.*|non[ -]?goals?|future.*|later|someday|deferred.*|won'?t (do|fix)|icebox"
    r"|(what )?(we('re| are) )?not (doing|included|planned|now)|nice[ -]to[ -]haves?|follow[ -]?ups?|ideas"
    r"|post[ -]completion|alternatives.*|(already )?(done|completed|finished|shipped)|rejected.*|before merg\w+"
    r"|(please )?(do not|don['’]?ts?|never)( do| touch| change)?|(things )?(to avoid|not to do)|avoid"
    r"|nicht im umfang|fuera de(l)? alcance|hors (du )?périmètre|fora d[eo] escopo|对象外|対象外|范围外|非目标"
)
_NEVER = (
    rf"{NOT_NOW}|((success|acceptance|exit|completion|done) )?criteria|success metrics|definition of done|dod"
    r"|done when|rules?|constraints?|conventions?|guidelines?|principles|notes?|questions|risks?|assumptions"
    r"|references|self[ -]review.*|progress tracking|legend"
)
OPENING = (
    r"overview|goals?|objectives?|background|context|summary|problem( statement)?|introduction|motivation"
    r"|purpose"
)
_PROSE = (
    rf"{OPENING}|architecture|design|approach|strategy|scope|why|requirements|prerequisites|benefits|outcomes?"
    r"|dependenc(y|ies)( graph)?|decisions|considerations|details|data (flow|model)|(tech(nology)? )?stack|state"
    r"|status|format|files?( map| structure)?|structure|verification|validation( commands)?|testing|timeline"
    r"|(test|testing) (plan|strategy)|(execution |implementation )?order|rollback( plan)?|usage|examples?"
    r"|resources|estimates?|edge cases"
)
_WORK = (
    r"(?:(?:implementation|execution|action|work|development|remaining|next|proposed|planned|detailed|migration) )?"
    r"(?:tasks?(?: list| breakdown)?|steps|plan|checklist|to[ -]?dos?(?: list)?|changes|items|phases|milestones)"
    r"|implementation|backlog|work|roadmap"
)
_TAIL = r"(?: (?:for|and|&|/|of|to|from|that|on) .*| ?[(:—–,].*| - .*)?"
_NUMBERING = re.compile(r"^(?:\d+(?:\.\d+)*[.):]?|[A-Z][.)]) +")


class Kind(Enum):
    UNKNOWN = auto()
    WORK = auto()
    PROSE = auto()
    """Its lists describe, unless they have checkboxes."""
    NEVER = auto()
    """Nothing in it is a task."""


def plain(title: str) -> str:
    """Less emphasis and any signs at either end."""
    title = re.sub(r"\*+|~~|(?<!\w)_+|_+(?!\w)", "", re.sub("\ufe0f?\u20e3", ".", title[:300]))
    return re.sub(r"^[^\w\[(`]+|[^\w)\]`]+$", "", title)


def is_called(title: str, names: str) -> bool:
    return bool(re.fullmatch(f"{_QUALIFIER}(?:{names}){_TAIL}", _NUMBERING.sub("", plain(title)), re.I))


def kind_of(title: str) -> Kind:
    if re.fullmatch(rf"(?:{_WORK})(?: ?\(.*| for .*)?", _NUMBERING.sub("", plain(title)), re.I):
        return Kind.WORK
    return (
        Kind.NEVER if is_called(title, _NEVER) else Kind.PROSE if is_called(title, _PROSE) else Kind.UNKNOWN
    )


@dataclass(eq=False)
class Section:
    title: str = ""
    level: int = 0
    start: int = 0
    body: int = 0
    end: int = 0
    """With the sections under it."""
    parent: "Section | None" = None
    kind: Kind = Kind.UNKNOWN
    blocks: list[Node] = field(default_factory=list)

    def lineage(self) -> Iterator["Section"]:
        section: Section | None = self
        while section and section.level:
            yield section
            section = section.parent


def span(node: Node) -> range:
    return range(*node.map) if node.map else range(0)


class Outline:
    def __init__(self, text: str) -> None:
        self.lines, to_parse = source.mended(text)
        parser = (
            MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST + 4})
            .enable("table")
            .disable("reference")
        )
        parser.core.ruler.enableOnly(["normalize", "block"])
        self.sections = [Section(end=len(self.lines))]
        self.used: set[int] = set()
        """The lines that have become items."""
        tokens = parser.parse(to_parse)
        for deep in (each.map for each in tokens if each.level > _DEEPEST and each.map):
            raise refusal(deep[0] + 1, "it is nested too deep.", "Flatten it.")
        for node in Node(tokens).children:
            is_a_heading = node.type == "heading" and node.children[0].content != source.LEAD_IN
            if is_a_heading and (node.markup.startswith("#") or len(span(node)) == 2):
                self._open(node)
            else:
                self.sections[-1].blocks.append(node)
        first = self.sections[1:2]
        self.title = first[0].title if first else ""
        is_alone = sum(each.level == 1 for each in self.sections) == 1
        self.top = first[0] if first and first[0].level == 1 and is_alone else None
        for section in self.sections[1:]:
            own, above = Kind.UNKNOWN if section is self.top else kind_of(section.title), section.parent
            is_inherited = above and (own is Kind.UNKNOWN or above.kind is Kind.NEVER)
            section.kind = above.kind if above and is_inherited else own

    def _open(self, node: Node) -> None:
        level, lines, parent = int(node.tag[1]), span(node), self.sections[-1]
        while parent.parent and parent.level >= level:
            parent.end, parent = lines.start, parent.parent
        title = re.sub(r"^#+\s| #+$", "", self.lines[lines.start].strip()).strip()
        self.sections.append(Section(title, level, lines.start, lines.stop, len(self.lines), parent))

    def text(self, numbers: Iterable[int]) -> str:
        text = textwrap.dedent("\n".join(self.lines[number].expandtabs(4).rstrip() for number in numbers))
        return re.sub(r"(?<!\n)(\n+(-{3,}|\*{3,}|_{3,}))\Z", "", f"\n{text.rstrip()}").strip("\n")

    def lead_in(self, section: Section, index: int) -> str:
        """The line that introduces a list, as a heading would."""
        before = section.blocks[index - 1] if index else None
        last = (
            self.lines[span(before)[-1]].strip() if before and before.type in ("paragraph", "heading") else ""
        )
        return last if re.fullmatch(r".*:[*_]*|\*\*[^*]+\*\*", last) else ""

    def blocks(self, *types: str) -> Iterator[tuple[Section, Node, Kind]]:
        for section in self.sections:
            for index, node in ((n, each) for n, each in enumerate(section.blocks) if each.type in types):
                own = kind_of(self.lead_in(section, index))
                yield (
                    section,
                    node,
                    section.kind if own is Kind.UNKNOWN or section.kind is Kind.NEVER else own,
                )

    def path(self, section: Section | None) -> str:
        above = [each for each in section.lineage() if each is not self.top] if section else []
        return " › ".join(one_line(each.title) for each in reversed(above[:2])) or one_line(
            self.title * bool(section and section.level)
        )

    def finish(self, reading: Reading) -> Reading:
        """Whatever has not become an item is the plan's context, and any list or table among that is named."""
        for section, node, _ in self.blocks(*LISTS, "table", "code_block", "blockquote"):
            first = next(
                (
                    n
                    for n in span(node)
                    if n not in self.used and re.match(r"[\s>]*([-*+|]|\d+[.)]) |.*\|.*\|", self.lines[n])
                ),
                None,
            )
            if first is not None and (
                node.type not in ("code_block", "blockquote") or "|" not in self.lines[first]
            ):
                where = f"{one_line(plain(section.title), 60)}: " * bool(section.title)
                reading.left_out.append(LeftOut(first + 1, where + one_line(self.lines[first].strip(), 120)))
        for section in (each for each in reversed(self.sections[1:]) if each is not self.top):
            below = range(section.body, section.end)
            if not self.used.isdisjoint(below) and all(
                n in self.used or not self.lines[n].strip() for n in below
            ):
                self.used.update(range(section.start, section.body))  # its items have it as their heading
        rest = self.text(number for number in range(len(self.lines)) if number not in self.used)
        reading.title, reading.context = one_line(self.title), re.sub(r"\n{3,}", "\n\n", rest)
        return reading
