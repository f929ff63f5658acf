"""Recognises a goal in which Coq would have nothing to check, because SymPy has already done the work.

SymPy reorders sums and products, and moves numbers in and out of them, as it builds a formula. Two sides that
differ in no more than that are the same formula. Collecting like terms and cancelling are work, so a goal
that still needs either is no tautology.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from sgdm.symbolic.coq.syntax import Node

_REFLEXIVE = ("=", "<=", "<->", "->")


def is_tautology(goal: Node, hypotheses: Sequence[Node]) -> bool:
    """Whether the goal has the same formula on both sides, compares two numbers, or repeats a hypothesis."""
    if all(_is_number(_terms(side)) for side in goal.args):
        return True
    if goal.head in _REFLEXIVE and _spelling(goal.args[0]) == _spelling(goal.args[1]):
        return True
    return _spelling(goal) in map(_spelling, hypotheses)


class _Product(NamedTuple):
    """A number times the factors ``above``, over those ``below``. Both are sorted."""

    above: tuple[str, ...]
    below: tuple[str, ...]
    number: Fraction

    def times(self, other: "_Product") -> "_Product":
        above, below = sorted(self.above + other.above), sorted(self.below + other.below)
        return _Product(tuple(above), tuple(below), self.number * other.number)

    def scaled(self, number: Fraction) -> "_Product":
        return self._replace(number=self.number * number)

    def __str__(self) -> str:
        return f"{self.number}[{' '.join(self.above)}/{' '.join(self.below)}]"


_ONE = _Product((), (), Fraction(1))


def _spelling(node: Node) -> str:
    return str(_factored(_terms(node)))


def _terms(node: Node) -> list[_Product]:
    """The node as a sum, in which numbers, and only numbers, are multiplied out."""
    if node.head == "int":
        return [_ONE.scaled(Fraction(str(node.leaf)))]
    if node.head == "RtoC":
        return _terms(node.args[0])
    if node.head == "opp":
        return [term.scaled(Fraction(-1)) for term in _terms(node.args[0])]
    if node.head == "+":
        return _terms(node.args[0]) + _terms(node.args[1])
    if node.head == "-":
        return _terms(node.args[0]) + _terms(Node("opp", node.args[1:]))
    if node.head == "*":
        return _multiplied(*map(_terms, node.args))
    if node.head == "/" and (divisor := _factored(_terms(node.args[1]))).number:
        return _multiplied(_terms(node.args[0]), [_Product(divisor.below, divisor.above, 1 / divisor.number)])
    if node.head == "^" and node.args[1].head == "int":
        return [_raised(_factored(_terms(node.args[0])), int(str(node.args[1].leaf)))]
    return [_opaque(node)]


def _opaque(node: Node) -> _Product:
    """A variable, a function's value or a relation, as one factor."""
    arguments = list(map(_spelling, node.args))
    if node.head in ("=", "<>"):
        arguments.sort()
    return _ONE._replace(above=(f"{node.head}({node.leaf}; {', '.join(arguments)})",))


def _is_number(terms: list[_Product]) -> bool:
    return len(terms) == 1 and not terms[0].above and not terms[0].below


def _raised(base: _Product, power: int) -> _Product:
    return reduce(_Product.times, [base] * power, _ONE)


def _multiplied(left: list[_Product], right: list[_Product]) -> list[_Product]:
    for factor, terms in ((left, right), (right, left)):
        if _is_number(factor):
            return [term.scaled(factor[0].number) for term in terms]
    return [_factored(left).times(_factored(right))]


def _factored(terms: list[_Product]) -> _Product:
    """A sum becomes a number times one factor, which is the same for all multiples of the sum."""
    if len(terms) == 1:
        return terms[0]
    terms = sorted(terms, key=lambda term: (term.above, term.below, abs(term.number)))
    number = next((term.number for term in terms if term.number), Fraction(1))
    return _Product((f"({' + '.join(str(term.scaled(1 / number)) for term in terms)})",), (), number)
