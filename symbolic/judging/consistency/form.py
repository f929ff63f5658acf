"""Faults of form: an inequality that points the wrong way, and an index that has left its sum."""

from collections import Counter
from collections.abc import Iterator

from sympy import Basic

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.judging.consistency.carried import Pair
from sgdm.symbolic.judging.consistency.lines import Dispute, Line, Objection


def reversed_inequalities(pairs: list[Pair]) -> Iterator[Dispute]:
    """Lines that bound the same thing from opposite sides, where one goes on from the other or repeats it."""
    opposed, support = [], Counter[Line]()
    for pair in pairs:
        earlier, later = _last_inequality(pair.earlier), _last_inequality(pair.later)
        is_alike = len(pair.shared) >= max(2, min(len(pair.gone), len(pair.fresh)))
        if earlier and later and earlier is not later and (pair.is_step or is_alike):
            turn = -1 if pair.scale.could_extract_minus_sign() else 1
            agree = earlier.direction * turn == later.direction
            support.update(dict.fromkeys((earlier, later), 1 if agree else -1))
            if not agree:
                opposed.append((pair, earlier, later))
    # An upper bound and a lower one share terms too. So a line must stand against lines on both sides of it.
    between = {later for _, _, later in opposed} & {earlier for _, earlier, _ in opposed}
    for pair, earlier, later in opposed:
        if pair.is_step or not (pair.gone or pair.fresh) or between & {earlier, later}:
            # Where nothing else decides, ≤ is the likelier to be meant.
            lead = support[later] - support[earlier] + (later.direction - earlier.direction) / 4
            yield Dispute(_reversed(earlier, later), _reversed(later, earlier), lead)


def _last_inequality(line: Line) -> Line | None:
    return next((other for other in reversed(line.chain) if other.direction), None)


def _reversed(line: Line, other: Line) -> Objection:
    return Objection(line, f"Its inequality points the other way from that of {other.named_from(line)}.", 0.7)


def escaped_indices(lines: list[Line]) -> Iterator[Objection]:
    """The left side sums over an index, and the right side has it outside every sum."""
    for line in lines:
        summed = {total.args[1] for total in line.left.atoms(terms.Summed)}
        fresh = _free_indices(line.right) - _free_indices(line.head) - _free_indices(line.left)
        for index in sorted(summed & fresh, key=str):
            evidence = f"The left side sums over {index}, but the right side has {index} outside any sum."
            yield Objection(line, evidence, 0.7)


def _free_indices(formula: Basic) -> set[Basic]:
    if isinstance(formula, terms.Sub):
        return set(terms.indices(formula))
    found = set[Basic]().union(*map(_free_indices, formula.args))
    return found - {formula.args[1]} if isinstance(formula, terms.Binder) else found
