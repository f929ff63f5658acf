"""Where a typed rule takes its gradient: at x from before the step, and unmistakably so.

Textbooks write Nesterov's method as a step from a look-ahead y, with the gradient at y. With the gradient at
x the same lines are heavy ball. So a rule that looks ahead must say where its gradient is taken.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import sympy
from sympy import Expr, Symbol

from sgdm.symbolic.factoring import factored
from sgdm.symbolic.optimisers.parsing import Assignment
from sgdm.symbolic.optimisers.state_space import (
    Form,
    StateSpace,
    classify,
    g,
    last_forms,
    linear_forms,
    refuse,
    x,
)

_ONLY_AT_X = (
    "Gradients at other points are not supported; for Nesterov's method, the named rule nesterov is the same "
    "method in PyTorch's variables"
)


def require_one_gradient_at_x(assignments: list[Assignment]) -> None:
    """Refuse a call of g(·) unless it is the step's only gradient and its argument equals the old x."""
    calls = [(place, call) for place, assignment in enumerate(assignments) for call in assignment.calls]
    if not calls:
        return
    state, _ = classify(assignments)
    copies = _copies_of_x(assignments, state)
    for place, call in calls[:2]:
        argument = replace(assignments[place], value=call.point)
        if not _is_x(linear_forms([*assignments[:place], argument], state, {})[-1], copies):
            refuse(
                argument,
                f"where {call.source[:40]} stands, its argument is not x from before the step. For the "
                f"gradient there, write g(x) before x is assigned. {_ONLY_AT_X}",
            )
    place, call = calls[0]
    assigning_g = [i for i, assignment in enumerate(assignments) if assignment.target == g]
    first = min(assigning_g, default=len(assignments))
    if len(calls) > 1 or first < place or any(g in each.reads for each in assignments[: first + 1]):
        refuse(
            assignments[calls[-1][0]],
            "a step has one batch, so beside one call of g(…) it can have no other call and no bare g. "
            "To use the gradient twice, name it first: d = g(x)",
        )


def require_plain_meaning(assignments: list[Assignment], space: StateSpace) -> None:
    """Refuse a temporary that nothing uses, and a step from a look-ahead with a bare g."""
    has_call = any(assignment.calls for assignment in assignments)
    unused = unused_temporaries(assignments, space)
    look_aheads = [] if has_call else _look_aheads(assignments, space)
    if unused:
        name = assignments[unused[0]].target
        reason = f"nothing uses this value of {name}. Use it in a later assignment, or leave it out"
        if unused[0] in look_aheads:
            reason += (
                f". A bare g is g(x), the gradient at x from before the step, not g({name}). {_ONLY_AT_X}"
            )
        refuse(assignments[unused[0]], reason)
    for place in look_aheads:
        if _steps_from(place, assignments, space):
            _refuse_look_ahead(assignments[place])
    if not has_call and (carried := _carried_look_ahead(assignments, space)):
        _refuse_look_ahead(carried)


def unused_temporaries(assignments: list[Assignment], space: StateSpace) -> list[int]:
    """The places of the assignments to temporaries whose values nothing reads."""
    unread: dict[Symbol, int] = {}
    overwritten = []
    for place, assignment in enumerate(assignments):
        unread = {name: at for name, at in unread.items() if name not in assignment.reads}
        if assignment.target in unread:
            overwritten.append(unread[assignment.target])
        if assignment.target not in space.state:
            unread[assignment.target] = place
    return sorted([*overwritten, *unread.values()])


def _refuse_look_ahead(assignment: Assignment) -> NoReturn:
    name = assignment.target
    refuse(
        assignment,
        f"the rule steps from the point {name} with a bare g, which could mean g(x) or g({name}). For the "
        f"gradient at x from before the step, write g(x) before x is assigned. {_ONLY_AT_X}",
    )


def _look_aheads(assignments: list[Assignment], space: StateSpace) -> list[int]:
    """The places at which a new point, with no gradient in it, is formed in a variable other than x."""
    candidates = [
        place
        for place, assignment in enumerate(assignments)
        if assignment.target != x and g not in assignment.reads and not assignment.value.is_Symbol
    ]
    if not candidates:
        return []
    forms, copies = linear_forms(assignments, space.state, {}), _copies_of_x(assignments, space.state)
    places = []
    for place in candidates:
        *slopes, gradient, _ = forms[place]
        if gradient == 0 and _is_point(slopes, space) and not _is_x(forms[place], copies):
            places.append(place)
    return places


def _is_point(slopes: Sequence[Expr], space: StateSpace) -> bool:
    """Whether at rest it is x, less any weight decay. A velocity is 0 there, and a decay term is small."""
    weight = factored(space.rest.dot(slopes))
    undecayed = weight.xreplace(dict.fromkeys(weight.free_symbols, sympy.S.Zero))
    return bool(undecayed.is_real and undecayed > sympy.S.Half)


def _steps_from(place: int, assignments: list[Assignment], space: StateSpace) -> bool:
    """Whether the point formed at this place meets a g that is read after it, on the way to x."""
    if not any(g in assignment.reads for assignment in assignments[place + 1 :]):
        return False
    # As a further state variable, the point has a coefficient of its own in each new value.
    point, formed = sympy.Dummy("point"), assignments[place]
    marked = [*assignments[:place], replace(formed, value=point), *assignments[place + 1 :]]
    new = last_forms(marked, (*space.state, point), {})
    if formed.target in space.state:  # It may be an average that x is only drawn to.
        *_, share, gradient, _ = new[x]
        return bool(share == 1 and gradient != 0)
    for name in space.sources(None):
        *_, share, gradient, _ = new[name]
        # With the step as a factor, the point is the centre of a penalty that is added to the gradient.
        if gradient != 0 and share.xreplace({space.step: sympy.S.Zero}) != 0:
            return True
    return False


def _carried_look_ahead(assignments: list[Assignment], space: StateSpace) -> Assignment | None:
    """The last assignment to y, if x becomes y − c·g and y is extrapolated from x for the next step."""
    sources = [j for j, slope in enumerate(space.transition[0, :]) if slope != 0]
    if len(sources) != 1 or sources == [0] or space.transition[0, sources[0]] != 1 or space.gain[0] == 0:
        return None
    place, copies = sources[0], _copies_of_x(assignments, space.state)
    if place in copies or all(space.transition[place, j] == 0 for j in copies):
        return None
    return next(each for each in reversed(assignments) if each.target == space.state[place])


def _copies_of_x(assignments: list[Assignment], state: tuple[Symbol, ...]) -> list[int]:
    """The places of x and of the state variables that end every step equal to it."""
    new = last_forms(assignments, state, {})
    return [place for place, name in enumerate(state) if new[name] == new[x]]


def _is_x(form: Form, copies: list[int]) -> bool:
    others = (slope for place, slope in enumerate(form) if place not in copies)
    return not any(others) and bool(factored(sum(form[place] for place in copies)) == 1)
