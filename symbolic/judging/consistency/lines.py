"""The steps of a draft as lines on the page, and what can be held against them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sympy import Expr, nan, oo, zoo

from sgdm.symbolic.drafts.chains import Place
from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.judging.consistency.outlines import length, outline, subformulas, terms_of, unsigned

# Nobody writes a longer step by hand, and the comparisons have no time limit.
_MOST_LENGTH, _MOST_TERMS = 400, 60
_DIRECTIONS = {"<": 1, "<=": 1, "=": 0, ">=": -1, ">": -1}


@dataclass(frozen=True, eq=False)
class Line:
    """A step in outline. ``above`` is the step before it in its chain, whose right side is its left.

    ``head`` is the first side of the chain, and ``terms`` are those of right − head, multiplied out.
    ``parts`` are the compound parts of the sides that are written on this line, apart from their signs.
    """

    number: int
    place: Place
    left: Expr
    direction: int  # 1 for ≤, 0 for =, and −1 for ≥
    right: Expr
    above: "Line | None"
    head: Expr
    terms: frozenset[Expr]
    parts: frozenset[Expr]

    @property
    def chain(self) -> list["Line"]:
        """The lines of its chain, down to this one."""
        chain = [self]
        while chain[-1].above:
            chain.append(chain[-1].above)
        return chain[::-1]

    def named_from(self, other: "Line") -> str:
        return str(self.place if self.place.file != other.place.file else Place(self.place.line))


class Objection(NamedTuple):
    line: Line
    evidence: str
    weight: float


class Dispute(NamedTuple):
    """Two lines that disagree. ``lead`` is how much more the rest of the draft speaks against the first."""

    first: Objection
    second: Objection
    lead: float


def lines_of(claims: dict[int, Claim]) -> list[Line]:
    lines: dict[int, Line] = {}
    for number, claim in sorted(claims.items()):
        if claim.step.relation in _DIRECTIONS and 1 < length(claim.statement) <= _MOST_LENGTH:
            goes_on = number - 1 in lines and claims[number - 1].step.right == claim.step.left
            with suppress(InputError):  # Without its expectations, a formula may have no value.
                line = _line(number, claim, lines[number - 1] if goes_on else None)
                if len(line.terms) <= _MOST_TERMS and not any(
                    term.has(oo, -oo, zoo, nan) for term in line.terms
                ):
                    lines[number] = line
    return list(lines.values())


def _line(number: int, claim: Claim, above: Line | None) -> Line:
    step, (left, right) = claim.step, map(outline, claim.statement.args)
    head, written = (above.head, [right]) if above else (left, [left, right])
    parts = frozenset(unsigned(part) for side in written for part in subformulas(side))
    place, direction = Place(step.line, step.file), _DIRECTIONS[step.relation]
    return Line(number, place, left, direction, right, above, head, terms_of(right - head), parts)
