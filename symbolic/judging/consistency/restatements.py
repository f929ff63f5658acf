"""A formula that stands once in a draft, and is one edit from a formula that stands elsewhere."""

from collections import defaultdict
from collections.abc import Iterator

import sympy
from sympy import Expr

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.judging.consistency.edits import EditKind, edit_between
from sgdm.symbolic.judging.consistency.lines import Dispute, Line, Objection
from sgdm.symbolic.judging.consistency.outlines import length, split
from sgdm.symbolic.printing.plain import text

# Two formulas of this length are seldom alike by chance.
_MEDIUM, _LONG = 4, 7
_REACH = 2


def variants(lines: list[Line]) -> Iterator[Dispute]:
    holders = defaultdict[Expr, list[Line]](list)
    for line in lines:
        for part in sympy.ordered(line.parts):
            holders[part].append(line)
    # The edits that count here keep the names, so only formulas with the same names are compared.
    alike = defaultdict[frozenset[str], list[Expr]](list)
    for part in holders:
        alike[terms.stems(part)].append(part)
    for rare, line in ((part, found[0]) for part, found in holders.items() if len(found) == 1):
        for usual in alike[terms.stems(rare)]:
            rivals = [other for other in holders[usual] if other is not line]
            shown = -usual if usual.is_Add and not edit_between(usual, rare) else usual
            edit = edit_between(shown, rare)
            weight = _weight(edit.kind, line, usual, rivals) if edit and rivals else 0
            if weight:
                rival = min(rivals, key=lambda other: abs(other.number - line.number))
                yield Dispute(
                    _objection(line, rare, rival, shown, weight),
                    _objection(rival, shown, line, rare, weight),
                    len(rivals) - 1,
                )


def _weight(kind: EditKind, line: Line, usual: Expr, rivals: list[Line]) -> float:
    """About the share of such variants that are slips, or 0 if authors often mean them."""
    offsets = [other.number - line.number for other in rivals if abs(other.number - line.number) <= _REACH]
    is_surrounded = bool(offsets) and min(offsets) < 0 < max(offsets)
    is_repeated, size = len(rivals) > 1, length(usual)
    has_quantity = split(usual)[1] != 1  # 1 + β and 1 − β are both everyday formulas.
    if kind == "sign":
        if usual in line.parts:
            return 0.6 if has_quantity and len(rivals) > 2 else 0
        if is_repeated and (offsets or has_quantity):
            return 0.8
        return 0.6 if size >= _LONG or (has_quantity and (offsets or size >= _MEDIUM)) else 0
    if usual in line.parts or size <= 2 or kind not in ("number", "power", "index"):
        return 0
    if is_surrounded and (kind != "index" or line.above):
        return 0.7
    if kind == "power":
        return 0.6 if offsets and (is_repeated or size >= _MEDIUM) else 0
    return 0.5 if kind == "number" and size >= 2 * _LONG else 0


def _objection(line: Line, own: Expr, other: Line, theirs: Expr, weight: float) -> Objection:
    return Objection(line, f"It has {text(own)} where {other.named_from(line)} has {text(theirs)}.", weight)
