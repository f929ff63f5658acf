"""Formulas as a referee compares them, without the differences that do not matter to the eye.

Expectations are left out, aᵀb is ⟨a, b⟩, and a sum's variable is the plain letter. So a term is still
recognised after a line has been summed or its expectation taken. No outline is used in a proof.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product
from math import prod

import sympy
from sympy import Add, Basic, Expr, Mul, Symbol

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.reading.names.kinds import is_parameter
from sgdm.symbolic.drafts.terms import Inner, Norm, Summed, Times, Transposed

# A product with more terms than this is left as it is.
_MOST_TERMS = 40


@lru_cache(maxsize=50_000)
def outline(formula: Basic) -> Expr:
    if isinstance(formula, terms.Bound):
        return (Symbol if terms.is_scalar(formula) else terms.VectorName)(formula.name)
    if isinstance(formula, terms.Expectation):
        return outline(formula.args[0])
    if isinstance(formula, Norm):
        inside, *subscript = map(outline, formula.args)
        return Norm(unsigned(inside), *(label for label in subscript if label != 2))
    if isinstance(formula, Times) and isinstance(formula.args[0], Transposed) and terms.is_scalar(formula):
        row, *rest = formula.args
        return _inner(outline(row.args[0]), outline(Times(*rest) if rest[1:] else rest[0]))
    if isinstance(formula, Inner):
        return _inner(*map(outline, formula.args))
    return terms.mapped(formula, outline)


@lru_cache(maxsize=50_000)
def unsigned(formula: Expr) -> Expr:
    """The same one of a − b and b − a, whichever is given."""
    return -formula if formula.could_extract_minus_sign() else formula


def _inner(first: Expr, second: Expr) -> Expr:
    (a, first), (b, second) = first.as_coeff_Mul(), second.as_coeff_Mul()
    return a * b * (Norm(unsigned(first)) ** 2 if first == second else Inner(*sympy.ordered([first, second])))


@lru_cache(maxsize=50_000)
def multiplied_out(formula: Expr) -> Expr:
    """An outline as a sum of products. Norms, denominators and arguments stay as they are."""
    if formula.is_Add:
        return Add(*map(multiplied_out, formula.args))
    if isinstance(formula, Summed) and formula.args[0] != 1:
        # Σ 1 stands for the sign Σ, as one more factor of each term.
        return multiplied_out(Summed(1, *formula.args[1:]) * formula.args[0])
    if formula.is_Mul or isinstance(formula, Inner):
        choices = [Add.make_args(multiplied_out(part)) for part in formula.args]
        if prod(map(len, choices)) <= _MOST_TERMS:
            joined = Mul if formula.is_Mul else _inner_of_terms
            return Add(*(joined(*choice) for choice in product(*choices)))
    return formula


def terms_of(formula: Expr) -> frozenset[Expr]:
    return frozenset(Add.make_args(multiplied_out(formula))) - {sympy.S.Zero}


def _inner_of_terms(first: Expr, second: Expr) -> Expr:
    numbers, (first, second) = zip(*(_parted(x, _is_array) for x in (first, second)), strict=True)
    return Mul(*numbers) * _inner(first, second)


@lru_cache(maxsize=50_000)
def split(term: Expr) -> tuple[Expr, Expr]:
    """A product's coefficient, and the quantity that it multiplies: Lη²/2 and ‖g‖²."""
    coefficient, quantity = _parted(term, lambda x: x.has(terms.VectorName, Norm, Inner, terms.Call))
    if quantity != 1:
        return coefficient, quantity
    return _parted(term, lambda factor: not all(map(is_parameter, terms.stems(factor))))


def _is_array(factor: Expr) -> bool:
    return not terms.is_scalar(factor)


def _parted(term: Expr, is_last: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    last, first = sympy.sift(Mul.make_args(term), is_last, binary=True)
    return Mul(*first), Mul(*last)


def subformulas(formula: Basic) -> Iterator[Expr]:
    """The formula and its compound parts. An indexed name counts as a whole."""
    if formula.args and not isinstance(formula, terms.Sub):
        if isinstance(formula, Expr):
            yield formula
        for part in formula.args:
            yield from subformulas(part)


@lru_cache(maxsize=50_000)
def length(formula: Basic) -> int:
    """How many names and numbers are written."""
    if formula.args and not isinstance(formula, terms.Sub):
        return sum(map(length, formula.args))
    return int(formula != -1)
