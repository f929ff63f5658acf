"""Where a side has a value, when SymPy's own simplification has hidden that, as in x²/x and ∞ − ∞."""

from collections.abc import Mapping
from contextlib import suppress

import sympy
from sympy import Basic, Expr

from sgdm.symbolic.drafts.chains import Link, Side
from sgdm.symbolic.drafts.facts import Fact, text_of
from sgdm.symbolic.drafts.plain_text import PlainSide
from sgdm.symbolic.drafts.reading.names.notation import Notation
from sgdm.symbolic.drafts.terms import Kind, is_scalar, limits_in, relation, restrictions
from sgdm.symbolic.errors import InputError


def cancelled_conditions(
    link: Link, written: Basic, notation: Notation, declared: Mapping[str, Kind]
) -> list[Fact]:
    """As remarks, so that a counterexample is a point where both sides have a value."""
    remaining = _names(sympy.Tuple(*(operand for operand, _ in restrictions(written))))
    found = []
    for side in (link[0], link[2]):
        for operand, sign in restrictions(_as_written(side, notation)):
            with suppress(InputError):
                if _names(operand) - remaining and is_scalar(
                    value := notation.typed(operand, side, declared)
                ):
                    found.append(relation(value, sign, sympy.S.Zero))
    return [Fact(statement, text_of(statement), "remark") for statement in dict.fromkeys(found)]


def cancelled_limits(
    link: Link, written: Basic, notation: Notation, declared: Mapping[str, Kind]
) -> tuple[Expr, ...]:
    """The series and limits that cancel, which they may do only if they converge."""
    found = set()
    for side in (link[0], link[2]):
        for limit in limits_in(_as_written(side, notation)):
            with suppress(InputError):
                found.add(notation.typed(limit, side, declared))
    return tuple(sorted(found - limits_in(written), key=str))


def _as_written(side: Side, notation: Notation) -> Basic:
    return sympy.Tuple(*side.operations() if isinstance(side, PlainSide) else [notation.raw(side)])


def _names(term: Basic) -> set[str]:
    return {symbol.name for symbol in term.atoms(sympy.Symbol)}
