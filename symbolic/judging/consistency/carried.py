"""Terms that are copied from one line to another, and change on the way.

Two lines are compared term by term, once one is scaled to match the other. What they do not share is the
work of the step, or else a slip.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Expr

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.judging.consistency.edits import Edit, edit_between
from sgdm.symbolic.judging.consistency.lines import Dispute, Line, Objection
from sgdm.symbolic.judging.consistency.outlines import length, split, unsigned
from sgdm.symbolic.printing.plain import text

# A line that opens a chain continues one of this many lines before it, if any.
_REACH = 4


@dataclass(frozen=True)
class Pair:
    """The later line has many of the earlier one's terms, each multiplied by ``scale``."""

    earlier: Line
    later: Line
    scale: Expr

    @cached_property
    def before(self) -> frozenset[Expr]:
        return frozenset(self.scale * term for term in self.earlier.terms)

    @cached_property
    def shared(self) -> frozenset[Expr]:
        return self.before & self.later.terms

    @cached_property
    def gone(self) -> frozenset[Expr]:
        return self.before - self.later.terms

    @cached_property
    def fresh(self) -> frozenset[Expr]:
        return self.later.terms - self.before

    @property
    def is_step(self) -> bool:
        return self.later.above is self.earlier


def pairs_of(lines: list[Line]) -> tuple[list[Pair], list[Pair]]:
    """Each line with the one that it continues, and each with the distant one that is most like it."""
    near, far, holders = [], [], defaultdict[Expr, list[Line]](list)
    for position, line in enumerate(lines):
        recent = lines[max(0, position - _REACH) : position]
        near.append(Pair(line.above, line, sympy.S.One) if line.above else _closest(recent, line))
        likeness = Counter(other for term in line.terms for other in holders[unsigned(term)])
        others = list(likeness.keys() - set(line.chain))
        others.sort(key=lambda other: (2 * likeness[other] - len(other.terms), other.number))
        far.append(_closest(others[-2:], line))
        for term in line.terms:
            holders[unsigned(term)].append(line)
    return [pair for pair in near if pair], [pair for pair in far if pair and pair not in near]


def _closest(earlier: list[Line], line: Line) -> Pair | None:
    pairs = [Pair(other, line, _scale(other.terms, line.terms)) for other in reversed(earlier)]
    pairs = [pair for pair in pairs if pair.shared]
    return max(pairs, key=lambda pair: (len(pair.shared), -len(pair.gone)), default=None)


@lru_cache(maxsize=10_000)
def _scale(earlier: frozenset[Expr], later: frozenset[Expr]) -> Expr:
    """The factor that turns most of the earlier terms into later ones. One term alone shows no factor."""
    votes = Counter(new / old for old, new in product(earlier, later) if split(old)[1] == split(new)[1])
    choices = [sympy.S.One, sympy.S.NegativeOne, *sympy.ordered(x for x in votes if votes[x] > 1)]
    return max(choices, key=lambda scale: votes[scale])


class _Change(NamedTuple):
    """The term ``old`` of the earlier line has become ``new``. ``rest`` holds the other terms that differ."""

    old: Expr
    new: Expr
    edit: Edit
    rest: frozenset[Expr]


def changed_terms(lines: list[Line], near: list[Pair], far: list[Pair]) -> Iterator[Dispute]:
    into = {pair.later: pair for pair in near}
    onward = {pair.earlier: pair for pair in sorted(near, key=lambda pair: pair.is_step)}
    uses = Counter(part for line in lines for part in line.parts)
    for pair in near + far:
        # The terms of the lines on either side of the pair, on the scale of its later line.
        previous, following = into.get(pair.earlier), onward.get(pair.later)
        before = {pair.scale * term for term in previous.before} if previous else set()
        after = {term / following.scale for term in following.later.terms} if following else set()
        is_near = into.get(pair.later) is pair
        for change in _changes(pair):
            old, new, edit, _ = change
            is_undone = is_near and (
                (old in after and new not in after) or (new in before and old not in before)
            )
            weight = _weight(pair, change, is_near=is_near, is_undone=is_undone)
            if weight:
                votes = sum(_support(new, others) - _support(old, others) for others in (before, after))
                old_uses, new_uses = uses[unsigned(edit.old)], uses[unsigned(edit.new)]
                yield Dispute(
                    _objection(pair.earlier, old / pair.scale, pair.later, new / pair.scale, weight),
                    _objection(pair.later, new, pair.earlier, old, weight),
                    votes + (new_uses - old_uses) / (new_uses + old_uses + 1),
                )


def _support(term: Expr, others: set[Expr]) -> float:
    """How far a neighbouring line bears the term out. A step that bounds a quantity keeps its coefficient."""
    if term in others:
        return 1
    return 0.5 if unsigned(split(term)[0]) in {unsigned(split(other)[0]) for other in others} else 0


def _changes(pair: Pair) -> Iterator[_Change]:
    """Each term that changes by one edit, unless another multiple of its quantity may be merged into it."""
    candidates = product(sympy.ordered(pair.gone), list(sympy.ordered(pair.fresh)))
    edits = {(old, new): edit for old, new in candidates if (edit := edit_between(old, new))}
    for (old, new), edit in edits.items():
        # An edit before a bracket changes several terms.
        alike = {term for (a, b), e in edits.items() if e == edit or b / a == new / old for term in (a, b)}
        rest = (pair.gone | pair.fresh) - alike
        is_merged = any(split(term)[1] in (split(old)[1], split(new)[1]) for term in rest)
        if not is_merged and not new.has(terms.Order):
            yield _Change(old, new, edit, rest)


def _weight(pair: Pair, change: _Change, *, is_near: bool, is_undone: bool) -> float:
    """About the share of such changes that are slips, or 0 if authors often mean them."""
    kind = change.edit.kind
    if kind == "term" or (kind != "sign" and min(length(change.old), length(change.new)) < 2):
        return 0
    if not pair.is_step:
        is_copy = len(pair.shared) >= max(2, len(pair.gone), len(pair.fresh))
        if not is_copy or kind == "factor":
            return 0
        if is_undone or not change.rest:
            return 0.8 if is_near else 0.6
        return 0.6 if is_near and kind != "index" else 0
    if is_undone or kind == "sign":
        return 0.9
    if not pair.later.direction or kind == "power":
        return 0.8
    if kind != "number":  # An inequality may bound a factor by 1, or use that a sequence is monotone.
        return 0
    is_looser = (change.new - change.old).could_extract_minus_sign() == (pair.later.direction < 0)
    if not is_looser:
        return 0.7
    # A looser coefficient may be meant, or may make room for a term that has gone.
    return 0.5 if change.rest & pair.fresh else 0


def _objection(line: Line, own: Expr, other: Line, theirs: Expr, weight: float) -> Objection:
    evidence = (
        f"Multiplied out, it has the term {text(own)} where {other.named_from(line)} has {text(theirs)}, "
        "and no other term accounts for the change."
    )
    return Objection(line, evidence, weight)


def lost_terms(near: list[Pair]) -> Iterator[Objection]:
    """A term that the lines before and after both have, and that the line between has in no form."""
    into = {pair.later: pair for pair in near}
    for following in near:
        line, previous = following.earlier, into.get(following.earlier)
        if not (previous and previous.is_step and following.is_step):
            continue
        for term in sympy.ordered(previous.gone):
            own = terms.stems(split(term)[1])
            fresh = (terms.stems(split(other)[1]) for other in previous.fresh)
            is_hidden = any(own <= other or frozenset() < other <= own for other in fresh)
            if term in following.fresh and not is_hidden:
                names = " and ".join(other.named_from(line) for other in (previous.earlier, following.later))
                yield Objection(line, f"It lacks the term {text(term)}, which {names} both have.", 0.8)
