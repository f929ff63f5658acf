"""The loss and the risk of any setting, by the moment recursion."""

from dataclasses import replace
from functools import partial

import numpy as np

from sgdm.numeric.arithmetic.numbers import BALLS, Array
from sgdm.numeric.arithmetic.precision import working_at
from sgdm.numeric.arithmetic.threads import threads_for
from sgdm.numeric.course import Course, Window, varies
from sgdm.numeric.curves.recursion import Columns, stepped
from sgdm.numeric.curves.refinement import Curves, Refined, difference, refined
from sgdm.numeric.dynamics import Update
from sgdm.numeric.model import Setting
from sgdm.numeric.progress import Progress
from sgdm.numeric.rates.mode_roots import growth, slowest_of
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.optimisers.rules import Method

MAX_WORK = 10**11  # steps × the nodes that compression leaves
MAX_BALL_WORK = 10**8  # steps × eigenvalues × digits
_ROUNDING = 2.0**-50
# A square that changes by e to this power has left float64's range.
_LOG_RANGE = 1400


def float_moments(setting: Setting, method: Method, steps: int, progress: Progress) -> Refined:
    modes, course = setting.modes(steps), Course(setting, method, steps)

    def solve(columns: Columns, units: float = 1.0) -> Curves:
        if steps * len(columns.values) > MAX_WORK:
            raise InputError(
                f"These modes are too lightly damped to be compressed for {steps:,} steps, and here "
                f"steps × modes is limited to {MAX_WORK:.0e}. Ask for fewer steps."
            )
        windows = ((count, w._replace(rule=_in_units(w.rule, units))) for count, w in course.windows())
        return stepped(columns, _in_units(course.first, units), windows, steps, progress)

    with threads_for(0):
        found = refined(columns := Columns.of(modes, setting.risk(modes)), solve)
        if _nearly_cancels(replace(course, setting=replace(setting, at=None)), modes.values[0]):
            # In other units the rounding errors are others, so the difference shows their size.
            again = refined(columns, partial(solve, units=1.1)).curves
            found = found._replace(error=found.error + 10 * difference(found.curves, again))
    if setting.at and np.isinf(found.curves[0][-1]):  # The variable's own overflow says nothing of x.
        loss = float_moments(replace(setting, at=None), method, steps, progress).curves[0]
        return found._replace(curves=(loss, found.curves[1]))
    return found


def _loop(rule: Update) -> tuple[Array, Array]:
    """A mode's matrix less the identity is the first of these, plus ζs times the second."""
    moves = rule.origin == 0
    return rule.drift[moves][:, moves], np.outer(rule.gain[moves], np.eye(moves.sum())[0])


def _nearly_cancels(course: Course, least: float) -> bool:
    """Whether the slowest root lies by a zero of the transfer function, and so is hardly excited.

    The rule's variables may then be large beside x, whose variance is a small difference of theirs.
    """
    drift, feedback = _loop(course.first)
    if len(drift) < 2 or not feedback.any():
        return False
    with np.errstate(all="ignore"):
        root = slowest_of(drift + feedback * float(course.setting.batching.zeta) * least)
        numerator = np.poly(drift + feedback / abs(feedback).max()) - np.poly(drift)
        return bool(abs(np.polyval(numerator, root)) < 0.03 * np.polyval(abs(numerator), abs(root)))


def stepping_error(setting: Setting, method: Method, steps: int) -> float:
    """The relative error that rounding leaves in `float_moments`.

    Each step may add a few rounding errors. At the step limit, a momentum near 1 gives the top mode two roots
    near −1, and one rounding error moves them much further.
    """
    plain = 1e-15 * (steps + 10)
    if varies(setting, method):
        return plain
    drift, feedback = _loop(Update.of(method))
    with working_at(0):
        feedback *= float(setting.batching.zeta) * float(setting.spectrum.edges(BALLS)[1])
    with np.errstate(all="ignore"):
        roots = slowest_of(np.array([drift + feedback, drift + feedback * (1 + _ROUNDING)]))
        rate, nudged = growth(roots)
    if not (roots[0].real < -1 and abs(rate) * steps < _LOG_RANGE):
        return plain
    # Until the two roots have parted, the error grows as the square of the time.
    return plain + float(min(abs(nudged - rate) * steps, 4 * _ROUNDING * steps**2))


def _in_units(rule: Update, units: float) -> Update:
    """The same rule with each variable but x and the origin multiplied by a power of ``units``."""
    factors = units ** (np.arange(len(rule.origin)) * (1 - rule.origin))
    drift = rule.drift * (factors[:, None] / factors)
    return Update(drift, rule.gain * factors, rule.rest * factors, rule.read / factors, rule.origin)


def ball_moments(setting: Setting, method: Method, steps: int, digits: int, progress: Progress) -> Array:
    """The two curves as rows, at Arb's precision."""
    if setting.problem.mode_count(steps) * steps * max(digits, 20) > MAX_BALL_WORK:
        raise InputError(
            "With weight decay, a risk or another variable than x, eigenvalues × steps × digits is limited "
            f"to {MAX_BALL_WORK:.0e}. Ask for less, or leave out the digits."
        )
    columns, window = in_balls(setting, method, steps)
    return np.array(stepped(columns, window.rule, [(steps + 1, window)], steps, progress))


def in_balls(setting: Setting, method: Method, steps: int) -> tuple[Columns, Window]:
    """The modes and the constant rule, at Arb's precision."""
    modes, batching = setting.problem.ball_modes(setting.signal, setting.noise, steps), setting.batching
    noise = map(BALLS.number, (batching.zeta, batching.shared, batching.own))
    return Columns.of(modes, setting.risk(modes)), Window(Update.in_balls(method, setting.at), *noise)
