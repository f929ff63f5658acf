"""A draft as chains of sides and relations, before any side is read. Plain text is split here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from sympy import Expr

from sgdm.symbolic.parsing import canonical_name, parse_expression

MAX_DRAFT_LENGTH = 1_000_000

CHECKED = ("=", "!=", "<", "<=", ">", ">=")
DEFINING = (":=", "=:")
NAMING = "names"  # the = of "where C = …"
# Signs that say something which no prover here can judge.
VAGUE = "≈∼≃≅∝≪≫≲≳→∈≡⇒⇔"

_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "≔": ":=", "~": "∼", "=>": "⇒", "<=>": "⇔"}
_RELATION = re.compile(rf"(<=>|=>|[:<>=!]=|=:|[=<>≤≥≠≔~{VAGUE}])")
_HEAD = re.compile(r"([^\W\d](?:_\{[\w, ]+\}|\w)*)\s*(?:\(([\w\s,]+)\))?")


@dataclass(frozen=True)
class Names:
    """What a reader must know to tell f(x) from a product."""

    is_function: Callable[[str], bool]
    is_quantity: Callable[[str], bool]


class Side(Protocol):
    """One formula of a draft."""

    @property
    def line(self) -> int: ...

    @property
    def source(self) -> str: ...

    def read(self, names: Names) -> Expr:
        """The formula, or an InputError."""

    def head(self) -> tuple[str, ...] | None:
        """The name and the parameters, if this can be the left side of a definition."""


@dataclass
class Chain:
    """``sides[0] relations[0] sides[1] …``. Of an aside, only the definitions count."""

    sides: list[Side] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)
    role: Literal["claim", "condition", "aside"] = "claim"

    def links(self) -> list[tuple[Side, str, Side]]:
        return list(zip(self.sides, self.relations, self.sides[1:], strict=False))


# Chains that share their definitions and conditions, as those of one display do.
Passage = list[Chain]


@dataclass(frozen=True)
class PlainSide:
    line: int
    source: str

    def read(self, names: Names) -> Expr:
        return parse_expression(self.source, names.is_function)

    def head(self) -> tuple[str, ...] | None:
        match = _HEAD.fullmatch(self.source)
        if not match or not canonical_name(match[1]).isidentifier() or re.search("[⁰¹²³⁴-⁹]", self.source):
            return None
        names = tuple(map(canonical_name, [match[1], *(match[2].split(",") if match[2] else [])]))
        return names if all(name.isidentifier() for name in names) else None


def plain_passages(text: str) -> list[Passage]:
    """One chain to a line. A line goes on from the last if a sign or an open bracket joins them."""
    chains: list[Chain] = []
    for number, line in enumerate(text.splitlines(), start=1):
        for index, statement in enumerate(line.partition("#")[0].split(";")):
            content = statement.strip().rstrip(".")
            if not content or _is_prose(content):
                continue
            first, *rest = (part.strip() for part in _RELATION.split(content))
            if chains and not index and _goes_on(chains[-1].sides[-1].source, first, bool(rest), line):
                last = chains[-1].sides.pop()
                joined = f"{last.source} {first}".strip()
                chains[-1].sides.append(PlainSide(last.line if last.source else number, joined))
            else:
                chains.append(Chain([PlainSide(number, first)]))
            chains[-1].relations += [_SPELLINGS.get(sign, sign) for sign in rest[::2]]
            chains[-1].sides += [PlainSide(number, side) for side in rest[1::2]]
    for chain in chains:
        chain.sides = [PlainSide(side.line, side.source.rstrip(", ")) for side in chain.sides]
    return [[chain] for chain in chains]


def _is_prose(content: str) -> bool:
    """A heading or a sentence: two words in a row, or a final colon, and no relation."""
    return not _RELATION.search(content) and bool(re.search(r"[^\W\d]{2} +\w|:$", content))


def _goes_on(previous: str, start: str, has_relation: bool, line: str) -> bool:
    unfinished = not previous or previous[-1] in "+-−*/^" or previous.count("(") > previous.count(")")
    # A minus sign may also begin a new equation.
    subtracts = start.startswith(("-", "−")) and (not has_relation or line[0].isspace())
    return unfinished or not start or start[0] in "+*/" or subtracts
