"""A line whose terms have different units, in a draft whose other lines agree on them.

Formulas of optimisation keep their form when x and f are rescaled: η is measured in x²/f, L in f/x², and so
on. Each name's units are unknown, and terms that are added or compared give linear equations for them. A
wrong power or a lost factor leaves no solution in which x and f can both be rescaled.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Add, Basic, Expr, Symbol

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.judging.consistency.lines import Line, Objection
from sgdm.symbolic.judging.consistency.outlines import split, unsigned
from sgdm.symbolic.printing.plain import text

# Letters are used again with other meanings, and a draft may have several slips, so short runs of lines
# are tried too.
_RUN_LENGTHS = (10, 20)
_FEWEST_WITNESSES = 4

Matrix = NDArray[np.float64]

_AS_FIRST_PART = (
    *(terms.Norm, terms.Transposed, terms.Trace, terms.Summed, terms.Series, sympy.Abs),
    terms.Supremum,
)


class _Equation(NamedTuple):
    """Two formulas must have the same units. ``difference`` is the logarithm of their ratio's units."""

    first: Expr
    second: Expr
    difference: Expr


def wrong_units(lines: list[Line], given: list[Basic], doubted: set[int]) -> Iterator[Objection]:
    """``given`` holds the definitions and hypotheses, in outline. Only a ``doubted`` step can be wrong."""
    own = {line: _equations_of(line) for line in lines}
    background = [equation for statement in given for equation in _equations(statement)]
    needs = Counter(x for equations in own.values() for x in {unsigned(e.difference) for e in equations})
    for run in _runs([line for line in lines if own[line]]):
        # Hypotheses tell more of the units, but some break them on purpose, as η ≤ 1 does.
        for known in ([], background):
            system = _System({line: own[line] for line in run}, known)
            culprits = [line for line in system.culprits() if line.number in doubted]
            equation = system.broken_by(culprits[0]) if len(culprits) == 1 else None
            # What another line needs too is a habit of the author's.
            if equation and needs[unsigned(equation.difference)] == 1:
                evidence = (
                    f"By the lines around it, {text(equation.first)} and {text(equation.second)} have "
                    "different units. A power may be wrong, or a factor missing."
                )
                yield Objection(culprits[0], evidence, 0.6)
                break


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Overlapping runs of consecutive lines."""
    for size in _RUN_LENGTHS:
        last = max(0, len(lines) - size)
        for start in (*range(0, last, size // 2), last):
            yield lines[start : start + size]
        if not last:
            return


class _System:
    """The equations of a run of lines, as rows of a matrix with a column for each name."""

    def __init__(self, own: dict[Line, list[_Equation]], background: list[_Equation]) -> None:
        self._own = own
        self._witnesses = Counter(
            name
            for equations in own.values()
            for name in {x for e in equations for x in _powers(e.difference)}
        )
        counters = {x for line in own for x in _counters(line)}
        names = sorted(self._witnesses.keys() - counters, key=str)
        self._columns = {name: column for column, name in enumerate(names)}
        self._rows = {line: self._matrix([e.difference for e in own[line]]) for line in own}
        known = {*names, *counters}
        self._background = self._matrix(
            [e.difference for e in background if _powers(e.difference).keys() <= known]
        )
        self._anchors = self._matrix(_anchors(list(own)))

    def culprits(self) -> list[Line]:
        """The lines without any one of which the rest could be rescaled in more ways."""
        freedom = self._freedom(self._without(None))
        if freedom == len(self._anchors):
            return []
        return [line for line in self._rows if self._freedom(self._without(line)) > freedom]

    def broken_by(self, line: Line) -> _Equation | None:
        """The first of a culprit's equations that fails, if other lines vouch for all of its names."""
        others, rows = self._without(line), self._rows[line]
        first = min(range(len(rows)), key=lambda row: self._freedom([*others, rows[: row + 1]]))
        equation = self._own[line][first]
        names = _powers(equation.difference).keys() & self._columns.keys()
        return equation if all(self._witnesses[name] > 2 for name in names) else None

    def _without(self, line: Line | None) -> list[Matrix]:
        return [self._background, *(rows for other, rows in self._rows.items() if other is not line)]

    def _freedom(self, blocks: list[Matrix]) -> int:
        """In how many independent ways the anchors can be rescaled."""
        rows = np.vstack(blocks)
        return int(np.linalg.matrix_rank(np.vstack([rows, self._anchors])) - np.linalg.matrix_rank(rows))

    def _matrix(self, differences: list[Expr]) -> Matrix:
        matrix = np.zeros((len(differences), len(self._columns)))
        for row, difference in enumerate(differences):
            for name, power in _powers(difference).items():
                if name in self._columns:
                    matrix[row, self._columns[name]] = power
        return matrix


def _counters(line: Line) -> set[Symbol]:
    """Indices have no units."""
    return {Symbol(x.name) for x in terms.indices(line.head, line.left, line.right)}


def _anchors(lines: list[Line]) -> list[Symbol]:
    """The f and the x of the draft: the function that most lines have, and the vector that most add."""
    functions, vectors = Counter[str](), Counter[str]()
    for line in lines:
        leaves = {*terms.leaves(line.head), *terms.leaves(line.right)}
        calls = {leaf for leaf in leaves if isinstance(leaf, terms.Call)}
        functions.update({terms.stem(call) for call in calls if call.has(terms.VectorName)})
        added = {split(term)[1] for part in line.parts if part.is_Add for term in part.args}
        vectors.update({terms.stem(leaf) for leaf in added & leaves - calls if leaf.has(terms.VectorName)})
    commonest = [max(uses.items(), key=lambda use: use[::-1]) for uses in (functions, vectors) if uses]
    return [Symbol(name) for name, count in commonest if count >= _FEWEST_WITNESSES]


@lru_cache(maxsize=10_000)
def _powers(difference: Expr) -> dict[Symbol, float]:
    return {name: float(power) for name, power in difference.as_coefficients_dict().items()}


def _equations_of(line: Line) -> list[_Equation]:
    inner = _equations(line.right) if line.above else _equations(line.left) + _equations(line.right)
    # A bound such as 1/2 or 4√T comes from fixing a scale on purpose.
    is_bare = line.right.free_symbols <= _counters(line)
    return [*inner, *([] if is_bare else _equated([line.head, line.right]))]


@lru_cache(maxsize=10_000)
def _equations(formula: Basic) -> tuple[_Equation, ...]:
    """Those that the formula needs, to have units at all."""
    if isinstance(formula, terms.Sub | terms.Order):
        return ()
    found = [equation for part in formula.args for equation in _equations(part)]
    if isinstance(formula, Add | sympy.Min | sympy.Max) or formula.is_Relational:
        found += _equated(list(formula.args))
    elif isinstance(formula, terms.Call) and _is_point(formula.args[1]):
        found += _equated([formula.args[1], _argument_of(formula)])
    elif isinstance(formula, sympy.exp):
        found += _equated([formula.args[0], sympy.S.One])
    return tuple(found)


def _equated(formulas: list[Expr]) -> list[_Equation]:
    known = [(formula, units) for formula in formulas if (units := _units(formula)) is not None]
    return [
        _Equation(known[0][0], formula, units - known[0][1])
        for formula, units in known[1:]
        if units != known[0][1]
    ]


def _is_point(argument: Expr) -> bool:
    """Whether it is a vector, and not a number made from one, as in o(‖x‖)."""
    return bool(argument.has(terms.VectorName)) and not argument.has(terms.Norm, terms.Inner)


def _argument_of(call: terms.Call) -> Symbol:
    return Symbol(f"the argument of {terms.stem(call)}")


@lru_cache(maxsize=50_000)
def _units(formula: Basic) -> Expr | None:
    """The logarithm of the units, with a symbol for each name's. None where any units would do."""
    if formula.is_number or formula == terms.IDENTITY:
        return None if formula.is_zero or formula.is_infinite else sympy.S.Zero
    if isinstance(formula, terms.Gradient | terms.Hessian):
        order = 1 if isinstance(formula, terms.Gradient) else 2
        return Symbol(terms.stem(formula)) - order * _argument_of(formula)
    if terms.stem(formula):
        return Symbol(terms.stem(formula))
    if isinstance(formula, sympy.exp | sympy.log):
        return sympy.S.Zero
    if isinstance(formula, _AS_FIRST_PART):
        return _units(formula.args[0])
    parts = [_units(part) for part in formula.args]
    if isinstance(formula, Add | sympy.Min | sympy.Max):
        return next((units for units in parts if units is not None), None)
    if None in parts:
        return None
    if isinstance(formula, sympy.Mul | terms.Times | terms.Inner):
        return Add(*parts)
    if formula.is_Pow and (formula.exp.is_Rational or parts[0] == 0):
        return parts[0] * formula.exp
    return None
