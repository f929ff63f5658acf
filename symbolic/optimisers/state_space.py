"""From a rule's assignments to its state space, as the user spelt it.

    state ← transition·state + gain·g

Eliminating every variable but x leaves the transfer function, x = −N(k)/D(k)·g, with k the shift by one
step. That view is the same for every spelling of a method.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, islice
from typing import NamedTuple, NoReturn

import sympy
from sympy import Expr, ImmutableMatrix, Symbol
from sympy.core.function import AppliedUndef

from sgdm.symbolic.errors import InputError, suggestion
from sgdm.symbolic.factoring import Field, Fraction, TooLargeError, factored
from sgdm.symbolic.optimisers.parsing import MAX_LENGTH, Assignment, expanded_size
from sgdm.symbolic.optimisers.schedules import CLOCK
from sgdm.symbolic.symbols import gamma, t

MAX_STATES = 6
MAX_HYPERPARAMETERS = 8
MAX_ASSIGNMENTS = 30
MAX_ROOTS = 12
MAX_DEGREE = 48
MAX_TERMS = 4000  # in all the assignments once multiplied out, and again in the transfer function

_WORKING_TERMS = 5 * MAX_TERMS  # before cancellation
_MAX_NODES = 25 * MAX_TERMS
_MAX_BITS = 4 * MAX_LENGTH  # enough for any number that can be typed
_TOO_LARGE = (
    f"too large: the limits are degree {MAX_DEGREE} and {MAX_TERMS:,} terms once multiplied out. "
    "Give each compound coefficient a name of its own, and set that"
)

_NO_DESCENT = "A steady gradient does not keep x moving, so the rule does not minimise anything."

x, g = Symbol("x"), Symbol("g")
_k = sympy.Dummy("k")

# A linear form: the coefficient of each state variable from before the step, that of g, and the constant.
Form = list[Expr]

_RESERVED = {
    "s": "an eigenvalue",
    "z": "the variable of the generating functions",
    "zeta": "the batch fraction",
    "Gamma": "gamma*zeta*s",
    "Omega": "1 - Gamma + Delta",
}


class Transfer(NamedTuple):
    """N and the monic D = (k − 1)·denominator + decay, from the constant term up.

    ``decay`` is zero unless the rule pulls x towards zero, as weight decay does.
    """

    numerator: tuple[Expr, ...]
    denominator: tuple[Expr, ...]
    decay: Expr = sympy.S.Zero

    @property
    def coefficients(self) -> tuple[Expr, ...]:
        return (*self.numerator, *self.denominator, self.decay)

    @property
    def open_loop(self) -> tuple[Expr, ...]:
        """The coefficients of D, by whose roots x₀ decays where there is no gradient."""
        poles = self.denominator
        return tuple(a - b for a, b in zip((self.decay, *poles), (*poles, 0), strict=True))


class Readout(NamedTuple):
    """How g moves a state variable: as −numerator/(D·H), where the monic H holds the poles that x lacks.

    ``loop`` is x's own transfer function over that same denominator.
    """

    numerator: tuple[Expr, ...]
    hidden: tuple[Expr, ...]
    loop: Transfer


@dataclass(frozen=True)
class StateSpace:
    """A linear update rule. ``state[0]`` is x, and the state starts at x₀·``rest``.

    Where it uses t, ``timed`` defines the further symbols of its coefficients, each from those before it.
    """

    state: tuple[Symbol, ...]
    hyperparameters: tuple[Symbol, ...]
    transition: ImmutableMatrix
    gain: ImmutableMatrix
    rest: ImmutableMatrix
    step: Symbol | None
    timed: tuple[tuple[Symbol, Expr], ...] = ()

    @cached_property
    def transfer(self) -> Transfer:
        return _transfer(self.transition, self.gain)

    @cached_property
    def powers(self) -> frozenset[Expr]:
        """Every power in the coefficients. Their bases say at which values the rule is defined."""
        parts = (self.transition, self.gain, self.rest, self.transfer.coefficients)
        return frozenset(sympy.Tuple(*(entry for part in parts for entry in part)).atoms(sympy.Pow))

    @cached_property
    def decay_rates(self) -> frozenset[Symbol]:
        """The hyperparameters, other than the step, without which the rule has no weight decay."""
        decay = self.transfer.decay
        return frozenset(name for name in decay.free_symbols - {self.step} if decay.subs(name, 0) == 0)

    def is_scaled_by(self, parameter: Symbol) -> bool:
        """Whether the transfer function is proportional to the parameter, as it is to a step size."""
        numerator, denominator, decay = self.transfer
        if any(call.has(parameter) for _, call in self.timed):
            return False
        # Weight decay moves D by a multiple of N, or of its value at k = 1.
        others = [factored(decay / parameter)] if decay.has(parameter) else denominator
        return not any(a.has(parameter) for a in (*others, *(factored(a / parameter) for a in numerator)))

    def readout(self, variable: str | None) -> Readout:
        """Of x, if no variable is named."""
        if variable in (None, "x"):
            return Readout(self.transfer.numerator, (sympy.S.One,), self.transfer)
        return _readout(self.transition, self.gain, self.place(variable))

    def sources(self, variable: str | None) -> frozenset[Symbol]:
        """The state variables whose values reach x or this variable."""
        return frozenset(self.state[i] for i in _reaching(self.transition, {0, self.place(variable)}))

    def place(self, variable: str | None) -> int:
        return self.state.index(Symbol(variable or "x"))


def state_space(assignments: list[Assignment], step: str | None = None) -> StateSpace:
    """Run the assignments on symbols, and refuse a rule that is outside the theory."""
    state, hyperparameters = classify(assignments)
    calls: dict[Expr, Symbol] = {}
    update = _update(assignments, state, calls)
    clock = [name for name in hyperparameters if name.name in CLOCK and t in hyperparameters]
    timed = (*zip(clock, clock, strict=True), *zip(calls.values(), calls, strict=True))
    hyperparameters = tuple(name for name in hyperparameters if name not in clock)
    transition, gain = update[:, :-1], update[:, -1]
    try:
        decays = _transfer(transition, gain).decay != 0
        *steady, gradient = _steady_state(transition, gain)
    except TooLargeError:
        raise InputError(f"The rule is {_TOO_LARGE}.") from None
    if decays and gradient == 0:
        raise InputError(_NO_DESCENT)
    rest = _without_decay(state, transition, steady, gradient) if decays else steady
    space = StateSpace(state, hyperparameters, transition, gain, ImmutableMatrix(rest), None, timed)
    return replace(space, step=_step(space, step))


def _step(space: StateSpace, name: str | None) -> Symbol | None:
    """The one that is named, else gamma, else the only hyperparameter that scales the gradient."""
    names = [symbol.name for symbol in space.hyperparameters]
    if name is None and gamma in space.hyperparameters:
        return gamma
    if name is None:
        scaling = [symbol for symbol in space.hyperparameters if space.is_scaled_by(symbol)]
        return scaling[0] if len(scaling) == 1 else None
    if name not in names:
        raise InputError(
            f"The step must be one of the rule's hyperparameters ({', '.join(names) or 'it has none'}), "
            f"not {name[:40]!r}.{suggestion(name, names)}"
        )
    return Symbol(name)


def classify(assignments: list[Assignment]) -> tuple[tuple[Symbol, ...], tuple[Symbol, ...]]:
    """The state variables (read, then assigned) and the hyperparameters (never assigned)."""
    if len(assignments) > MAX_ASSIGNMENTS:
        raise InputError(f"The rule is too large: the limit is {MAX_ASSIGNMENTS} assignments.")
    assigned: set[Symbol] = set()
    read_first: set[Symbol] = set()
    for assignment in assignments:
        for symbol in sorted(assignment.reads | {assignment.target}, key=str):
            if symbol.name in _RESERVED:
                refuse(assignment, f"the name {symbol} is reserved for {_RESERVED[symbol.name]}")
        if assignment.target == t:
            refuse(assignment, "t is the step number, which counts by itself from 0")
        read_first |= assignment.reads - assigned
        assigned.add(assignment.target)
    if x not in assigned:
        raise InputError("The rule never assigns x, the parameter. An example is: x = x - gamma*g")
    state = (x, *sorted((read_first & assigned) - {x, g}, key=str))
    hyperparameters = sorted(read_first - assigned - {g}, key=lambda p: (p.name != "gamma", p.name))
    for kind, names, most in (
        ("state variables", state, MAX_STATES),
        (
            "hyperparameters",
            [p for p in hyperparameters if p.name not in CLOCK or t not in read_first],
            MAX_HYPERPARAMETERS,
        ),
    ):
        if len(names) > most:
            listed = ", ".join(map(str, names[:12]))
            raise InputError(f"The rule has {len(names)} {kind} ({listed}); the limit is {most}.")
    return state, tuple(hyperparameters)


def _update(
    assignments: list[Assignment], state: tuple[Symbol, ...], calls: dict[Expr, Symbol]
) -> ImmutableMatrix:
    """The new state's coefficients, with a column for each old state variable and one for g."""
    rows = last_forms(assignments, state, calls)
    for name in state:
        if rows[name][-1] != 0:
            raise InputError(
                f"The rule adds a constant to {name} at every step. A drift is outside the theory; "
                "for a step counter, write t."
            )
    return ImmutableMatrix([rows[name][:-1] for name in state])


def last_forms(
    assignments: list[Assignment], state: tuple[Symbol, ...], calls: dict[Expr, Symbol]
) -> dict[Symbol, Form]:
    """What each name holds at the end of the step."""
    targets = (assignment.target for assignment in assignments)
    return dict(zip(targets, linear_forms(assignments, state, calls), strict=True))


def linear_forms(
    assignments: list[Assignment], state: tuple[Symbol, ...], calls: dict[Expr, Symbol]
) -> list[Form]:
    """The value of each assignment.

    A call in a rule that uses t gets a symbol, which is entered in ``calls``.
    """
    variables, room = [*state, g], MAX_TERMS
    values: dict[Symbol, Expr] = {}
    rows = []
    for assignment in assignments:
        try:
            value = _substituted(assignment, values).replace(
                lambda part: isinstance(part, AppliedUndef) and not part.has(*variables),
                lambda call: calls.setdefault(call, Symbol(f"call {len(calls)}")),
            )
            row, terms = _linear_form(assignment, value, variables, room)
        except ZeroDivisionError:
            refuse(assignment, "it divides by zero")
        except TooLargeError:
            refuse(assignment, f"it is {_TOO_LARGE}")
        values[assignment.target] = sympy.Add(*map(sympy.Mul, row, [*variables, sympy.S.One]))
        rows.append(row)
        room -= terms
    return rows


def _substituted(assignment: Assignment, values: dict[Symbol, Expr]) -> Expr:
    """The assigned value, in the variables before the step."""
    if expanded_size(assignment.value)[0] > MAX_DEGREE:
        raise TooLargeError
    value = assignment.value.xreplace(values)
    nodes = list(islice(sympy.preorder_traversal(value), _MAX_NODES))
    numbers = (max(abs(node.p), node.q) for node in nodes if node.is_Rational)
    if len(nodes) == _MAX_NODES or max(numbers, default=0).bit_length() > _MAX_BITS:
        raise TooLargeError
    if len({node.base for node in nodes if node.is_Pow and not node.exp.is_Integer}) > MAX_ROOTS:
        refuse(assignment, f"it is too large: the limit is {MAX_ROOTS} roots; name some and set them")
    if value.has(sympy.zoo, sympy.nan):
        raise ZeroDivisionError
    return value


def _linear_form(assignment: Assignment, value: Expr, variables: list[Symbol], room: int) -> tuple[Form, int]:
    """The coefficient of each variable and then the constant, and how many terms they have."""
    nonlinear = "it is nonlinear in the gradient or the state, as Adam is; the theory is linear"
    if not value.is_polynomial(*variables):
        refuse(assignment, nonlinear)
    if value.atoms(sympy.Function, sympy.Min, sympy.Max, sympy.NumberSymbol, type(sympy.I)) or any(
        not (2 * power.exp).is_Integer for power in value.atoms(sympy.Pow)
    ):
        refuse(
            assignment, "coefficients may use only + - * /, whole powers and sqrt; name the rest and set it"
        )
    field = Field(value, *variables, most_terms=_WORKING_TERMS)
    top, bottom = field.of(value)
    terms = len(top) + len(bottom) - 1
    if terms > room or max(top.total_degree(), bottom.total_degree()) > MAX_DEGREE:
        raise TooLargeError
    slopes = []
    for variable in variables:
        slope, top = divmod(top, field.of(variable)[0])
        if any(field.coefficients(slope, other)[1:] for other in variables):
            refuse(assignment, nonlinear)
        slopes.append(slope)
    return [field.factored((part, bottom)) for part in (*slopes, top)], terms


def refuse(assignment: Assignment, reason: str) -> NoReturn:
    raise InputError(f"Cannot use `{assignment.source[:80]}`: {reason}.")


def _reaching(transition: ImmutableMatrix, places: set[int]) -> set[int]:
    """These variables, and all that they are computed from."""
    wider = places | {j for i in places for j in range(transition.cols) if transition[i, j] != 0}
    return places if wider == places else _reaching(transition, wider)


def _steady_state(transition: ImmutableMatrix, gain: ImmutableMatrix) -> list[Expr]:
    """The state with x = 1, and then the gradient, at which nothing moves. What is free in it is zero."""
    size = transition.rows
    equations = (transition - sympy.eye(size)).row_join(gain)
    field = Field(*equations, most_terms=_WORKING_TERMS)
    rows = [list(map(field.of, row)) for row in equations.tolist()]
    pivots: dict[int, int] = {}  # Gauss–Jordan elimination: the row that solves for each column
    for column in range(1, size + 1):
        unused = (i for i in range(size) if i not in pivots.values())
        if all(rows[i][0][0].is_zero() for i in unused):
            break  # The other variables may rest at zero.
        usable = (i for i in range(size) if i not in pivots.values() and not rows[i][column][0].is_zero())
        if (pivot := next(usable, None)) is None:
            continue
        pivots[column] = pivot
        unit = [field.quotient(entry, rows[pivot][column]) for entry in rows[pivot]]
        rows = [
            [field.less_product(a, row[column], b) for a, b in zip(row, unit, strict=True)] for row in rows
        ]
        rows[pivot] = unit
    if any(not rows[i][0][0].is_zero() for i in range(size) if i not in pivots.values()):
        raise InputError(
            "Some of the rule's state keeps moving while x stands still, as a running sum of x does, so it "
            "has no rest to start from. Write a running average instead: avg = beta*avg + (1 - beta)*x."
        )
    solved = {column: field.factored((-rows[i][0][0], rows[i][0][1])) for column, i in pivots.items()}
    return [sympy.S.One, *(solved.get(j, sympy.S.Zero) for j in range(1, size + 1))]


def _without_decay(
    state: tuple[Symbol, ...], transition: ImmutableMatrix, steady: list[Expr], gradient: Expr
) -> list[Expr]:
    """Where a rule with weight decay starts: at the rest that it would have without."""
    fed = [0 in _reaching(transition, {i}) for i in range(len(state))]
    steady = [value if is_fed else sympy.S.Zero for value, is_fed in zip(steady, fed, strict=True)]
    switches = [(name, value) for value in (0, 1) for name in sorted(gradient.free_symbols, key=str)]
    points = [dict(pair) for pair in combinations_with_replacement(switches, 2)]
    rests = [
        [factored(value.xreplace(point)) for value in steady]
        for point in points
        if gradient.xreplace(point) == 0
    ]
    rests += [steady] * all(value in (0, 1) for value in steady)
    if not (rests := [rest for rest in rests if not sympy.Tuple(*rest).has(sympy.nan, sympy.zoo)]):
        raise InputError(
            f"The rule decays x by a fixed number, which hides where {', '.join(map(str, state[1:]))} should "
            "start. Give the decay a name, such as wd, and set that."
        )
    return sorted(rests, key=sympy.count_ops)[0]


def _response(
    transition: ImmutableMatrix, gain: ImmutableMatrix, *places: int
) -> tuple[Field, list[Fraction]]:
    """By Cramer's rule, each variable's N/D is a ratio of two determinants."""
    field = Field(_k, *transition, *gain, most_terms=_WORKING_TERMS)
    resolvent = (_k * sympy.eye(transition.rows) - transition).tolist()
    below = field.determinant(resolvent)
    tables = ([[*row[:i], -b, *row[i + 1 :]] for b, row in zip(gain, resolvent, strict=True)] for i in places)
    return field, [field.quotient(field.determinant(table), below) for table in tables]


def _as_transfer(field: Field, ratio: Fraction) -> Transfer:
    top, bottom = (field.coefficients(side, _k) for side in ratio)
    decay, *quotient = (sum(bottom[i + 1 :], a) for i, a in enumerate(bottom))
    if sum(map(len, (*top, *quotient))) > MAX_TERMS:
        raise TooLargeError
    top += [0 * decay] * (len(quotient) - len(top))
    numerator, denominator, (decay,) = (
        tuple(field.factored((a, bottom[-1])) for a in side) for side in (top, quotient, [decay])
    )
    return Transfer(numerator, denominator, decay)


@lru_cache(maxsize=64)
def _transfer(transition: ImmutableMatrix, gain: ImmutableMatrix) -> Transfer:
    field, (ratio,) = _response(transition, gain, 0)
    if ratio[0].is_zero():
        raise InputError("The gradient g never reaches x, so the rule does not optimise anything.")
    first, *others = field.coefficients(ratio[0], _k)
    if sum(others, first).is_zero():
        raise InputError(_NO_DESCENT)
    return _as_transfer(field, ratio)


@lru_cache(maxsize=64)
def _readout(transition: ImmutableMatrix, gain: ImmutableMatrix, place: int) -> Readout:
    try:
        field, ((top, bottom), own) = _response(transition, gain, 0, place)
        numerator, hidden = field.quotient(own, (bottom**0, bottom))
        loop, read = (_as_transfer(field, (side, bottom * hidden)) for side in (top * hidden, numerator))
    except TooLargeError:
        raise InputError(f"The rule is {_TOO_LARGE}.") from None
    poles = field.coefficients(hidden, _k)
    return Readout(read.numerator, tuple(field.factored((a, poles[-1])) for a in poles), loop)
