"""A line that depends on where the origin is, in a draft whose other lines do not.

Adding a constant to f, or moving every point by the same vector, changes nothing in most of optimisation.
So the values of f come in differences, and so do the points inside a norm. A wrong sign, a wrong
coefficient or a lost term among them upsets the balance.
"""

from collections.abc import Iterator

import sympy
from sympy import Add, Expr

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.judging.consistency.lines import Line, Objection
from sgdm.symbolic.judging.consistency.outlines import multiplied_out, split, terms_of
from sgdm.symbolic.printing.plain import text

_FEWEST_WITNESSES = 3
_REACH = 6  # lines on either side


def unbalanced(lines: list[Line]) -> Iterator[Objection]:
    calls = {call for line in lines for side in (line.left, line.right) for call in side.atoms(terms.Call)}
    functions = {terms.stem(call) for call in calls if type(call) is terms.Call and terms.is_scalar(call)}
    for name in sorted(functions):
        balances = {line: found for line in lines if (found := _balance_of_values(line, name)) is not None}
        for line in _exceptions({line: balance == 0 for line, balance in balances.items()}):
            evidence = (
                f"The values of {name} do not cancel if a constant is added to {name}, "
                "as they do in the lines around it. A sign or a coefficient may be wrong."
            )
            yield Objection(line, evidence, 0.7)
    points = {_letter(call.args[1]) for call in calls if call.args[1].has(terms.VectorName)} - {""}
    sums = {line: found for line in lines if (found := _sums_of_points(line, points))}
    for line in _exceptions({line: all(found.values()) for line, found in sums.items()}):
        vector = next(vector for vector, is_balanced in sums[line].items() if not is_balanced)
        evidence = f"{text(vector)} is no difference of points, as all are in the lines around it."
        yield Objection(line, evidence, 0.8)


def _exceptions(is_balanced: dict[Line, bool]) -> Iterator[Line]:
    """The lines that are not balanced, while all that are near them are."""
    lines = list(is_balanced)
    for position, line in enumerate(lines):
        around = lines[max(0, position - _REACH) : position + _REACH + 1]
        if len(around) > _FEWEST_WITNESSES and [x for x in around if not is_balanced[x]] == [line]:
            yield line


def _letter(name: Expr) -> str:
    """The x of x_k, x* and x̄."""
    return terms.stem(name).partition("_")[0]


def _balance_of_values(line: Line, name: str) -> Expr | None:
    """The sum of the coefficients of the function's values. None if there are none, or it is unclear."""
    coefficients = []
    for term in line.terms:
        values = [leaf for leaf in terms.leaves(term) if _is_value(leaf, name)]
        if values:
            coefficients.append(term / values[0])
            if values[1:] or coefficients[-1].has(values[0]):
                return None
        elif type(split(term)[1]) is terms.Call:
            return None  # Another function may hold this one, as a model of f does.
    if not coefficients:
        return None
    total = Add(*coefficients)
    counts = {x: x.args[3] - x.args[2] + 1 for x in total.atoms(terms.Summed) if x.args[0] == 1}
    balance = multiplied_out(total.xreplace(counts))
    # Several terms may cancel by a definition, as in A_{k+1} − A_k − a_k.
    return None if balance.is_Add else balance


def _is_value(leaf: Expr, name: str) -> bool:
    """f(x), or a number such as f*."""
    if isinstance(leaf, terms.Call):
        return type(leaf) is terms.Call and _letter(leaf) == name.partition("_")[0]
    return _letter(leaf) == name and terms.is_scalar(leaf)


def _sums_of_points(line: Line, points: set[str]) -> dict[Expr, bool]:
    """The vectors in norms and inner products that add several points, and whether their weights cancel."""
    found = {}
    for part in sympy.ordered(line.parts):
        for vector in part.args if isinstance(part, terms.Norm | terms.Inner) else ():
            weights = [split(term)[0] for term in terms_of(vector) if _letter(split(term)[1]) in points]
            # With parameters in the weights, a definition may make them cancel.
            if weights[1:] and Add(*weights).is_number:
                found[vector] = Add(*weights) == 0
    return found
