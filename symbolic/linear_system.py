"""From a rule's assignments to the linear system they describe.

    state ← transition·state + gain·g

Eliminating every variable but x leaves one recurrence, D(k)·x = −N(k)·g, with k the shift by one
step. The pair (N, D) is the same for every spelling of a method.
"""

from dataclasses import dataclass
from typing import NoReturn

import sympy
from sympy import Expr, ImmutableMatrix, Symbol
from sympy.polys.matrices import DomainMatrix

from sgdm.symbolic.errors import InputError
from sgdm.symbolic.parsing import Assignment, expanded_size

MAX_STATES = 3
MAX_HYPERPARAMETERS = 8
MAX_ASSIGNMENTS = 30
MAX_DEGREE = 12
MAX_TERMS = 200

x, g = Symbol("x"), Symbol("g")

_RESERVED = {
    "s": "an eigenvalue",
    "z": "the variable of the generating functions",
    "t": "the step number, and a time-varying rule is outside the theory",
    "zeta": "the batch fraction",
    "Gamma": "gamma*zeta*s",
    "Omega": "1 - Gamma + Delta",
}


@dataclass(frozen=True)
class LinearSystem:
    """A linear update rule. ``state[0]`` is x, and the state starts at x₀·``rest``."""

    state: tuple[Symbol, ...]
    hyperparameters: tuple[Symbol, ...]
    transition: ImmutableMatrix
    gain: ImmutableMatrix
    rest: ImmutableMatrix
    # Coefficients of N and of the monic D/(k − 1), in lowest terms, from the constant term up.
    numerator: tuple[Expr, ...]
    memory: tuple[Expr, ...]


def linear_system(assignments: list[Assignment]) -> LinearSystem:
    """Run the assignments on symbols, and refuse a rule that is outside the theory."""
    state, hyperparameters = _classify(assignments)
    variables = [*state, g]
    values: dict[Symbol, Expr] = {}
    for assignment in assignments:
        values[assignment.target] = _linear_value(assignment, values, variables)
    step = ImmutableMatrix([[values[row].coeff(column) for column in variables] for row in state])
    for row in state:
        if values[row].xreplace(dict.fromkeys(variables, 0)) != 0:
            raise InputError(
                f"The rule adds a constant to {row} at every step. A drift or a step counter makes it "
                "time-varying, which is outside the theory."
            )
    transition, gain = step[:, :-1], step[:, -1]
    rest = _rest(transition)
    return LinearSystem(state, hyperparameters, transition, gain, rest, *_recurrence(transition, gain))


def _classify(assignments: list[Assignment]) -> tuple[tuple[Symbol, ...], tuple[Symbol, ...]]:
    """The state variables (read, then assigned) and the hyperparameters (never assigned)."""
    if len(assignments) > MAX_ASSIGNMENTS:
        raise InputError(f"The rule is too large: the limit is {MAX_ASSIGNMENTS} assignments.")
    assigned: set[Symbol] = set()
    read_first: set[Symbol] = set()
    for assignment in assignments:
        for symbol in sorted(assignment.value.free_symbols | {assignment.target}, key=str):
            if symbol.name in _RESERVED:
                _refuse(assignment, f"the name {symbol} is reserved for {_RESERVED[symbol.name]}")
        read_first |= assignment.value.free_symbols - assigned
        assigned.add(assignment.target)
    if x not in assigned:
        raise InputError("The rule never assigns x, the parameter. An example is: x = x - gamma*g")
    state = (x, *sorted((read_first & assigned) - {x, g}, key=str))
    hyperparameters = sorted(read_first - assigned - {g}, key=lambda p: (p.name != "gamma", p.name))
    for kind, names, most in (
        ("state variables", state, MAX_STATES),
        ("hyperparameters", hyperparameters, MAX_HYPERPARAMETERS),
    ):
        if len(names) > most:
            listed = ", ".join(map(str, names[:12]))
            raise InputError(f"The rule has {len(names)} {kind} ({listed}); the limit is {most}.")
    return state, tuple(hyperparameters)


def _linear_value(assignment: Assignment, values: dict[Symbol, Expr], variables: list[Symbol]) -> Expr:
    """The assigned value as a sum of coefficient × variable, over the variables before the step."""
    _limit_size(assignment, assignment.value)
    value = assignment.value.xreplace(values)
    _limit_size(assignment, value)
    if value.has(sympy.zoo, sympy.nan):
        _refuse(assignment, "it divides by zero")
    if not value.is_polynomial(*variables) or sympy.total_degree(value, *variables) > 1:
        _refuse(assignment, "it is nonlinear in the gradient or the state, as Adam is; the theory is linear")
    if value.atoms(sympy.Function, sympy.Min, sympy.Max, sympy.NumberSymbol, type(sympy.I)) or any(
        not power.exp.is_Integer for power in value.atoms(sympy.Pow)
    ):
        _refuse(assignment, "coefficients may use only + - * / and whole powers; name the rest and set it")
    terms = sympy.Poly(value, *variables).as_dict()
    collected = sympy.Add(*(c * sympy.Mul(*map(pow, variables, powers)) for powers, c in terms.items()))
    if collected.has(sympy.zoo, sympy.nan):
        _refuse(assignment, "it divides by zero")
    return collected


def _limit_size(assignment: Assignment, value: Expr) -> None:
    degree, terms = expanded_size(value)
    if degree > MAX_DEGREE or terms > MAX_TERMS:
        _refuse(assignment, f"it is too large: the limits are degree {MAX_DEGREE} and {MAX_TERMS} terms")


def _refuse(assignment: Assignment, reason: str) -> NoReturn:
    raise InputError(f"Cannot use `{assignment.source[:80]}`: {reason}.")


def _rest(transition: ImmutableMatrix) -> ImmutableMatrix:
    """The state with x = 1 that stays put under a zero gradient; what is free in it starts at zero."""
    drift = transition - sympy.eye(transition.rows)
    reduced, pivots = DomainMatrix.from_Matrix(drift[:, 1:].row_join(-drift[:, 0])).to_field().rref()
    if transition.rows - 1 in pivots:
        raise InputError(
            "The rule moves x even where the gradient is zero, as weight decay does, which is outside the "
            "theory. For a ridge penalty, append rows of sqrt(penalty)*I to the data instead."
        )
    solved = dict(zip(pivots, reduced.to_Matrix()[:, -1], strict=False))
    return ImmutableMatrix([1, *(solved.get(index, 0) for index in range(transition.rows - 1))])


def _recurrence(transition: ImmutableMatrix, gain: ImmutableMatrix) -> tuple[tuple[Expr, ...], ...]:
    """N and D/(k − 1). Closing the loop with g = x changes the characteristic polynomial by N."""
    k = sympy.Dummy("k")
    closed = transition + gain * sympy.eye(transition.rows)[0, :]
    free = _characteristic(transition, k)
    numerator, memory = _characteristic(closed, k) - free, free.quo(sympy.Poly(k - 1, k))
    if numerator.is_zero:
        raise InputError("The gradient g never reaches x, so the rule does not optimise anything.")
    shared = numerator.gcd(memory).monic()
    memory = memory.quo(shared)
    coefficients = numerator.quo(shared).all_coeffs()[::-1]
    padding = [sympy.S.Zero] * (memory.degree() + 1 - len(coefficients))
    return tuple(coefficients + padding), tuple(memory.all_coeffs()[::-1])


def _characteristic(matrix: ImmutableMatrix, k: Symbol) -> sympy.Poly:
    entries = DomainMatrix.from_Matrix(matrix).to_field()
    return sympy.Poly.from_list(entries.charpoly(), k, domain=entries.domain)
