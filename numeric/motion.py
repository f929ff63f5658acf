"""How each mode moves without noise, tabulated by repeated squaring.

A mode's state is (x, (E − σ)x, (E − σ)²x), where E is the shift by one step and σ the real part of
the slowest root. In this basis the powers of the step matrix do not cancel, even at critical damping.
The powers are formed in extended precision, so an entry's error does not grow with t.

Arrays keep the modes on their last axis, and hold floats or balls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sgdm.numeric.arithmetic import Scalar
from sgdm.numeric.feedback import Recurrence


@dataclass(frozen=True)
class Motion:
    """``powers[j]`` is the step matrix to the power 2ʲ. ``starts`` holds the first states of w and of u."""

    powers: Sequence[Scalar]
    starts: Scalar

    def of(self, modes: Scalar) -> "Motion":
        return Motion([power[..., modes] for power in self.powers], self.starts[..., modes])

    def readouts(self, level: int) -> Scalar:
        """Row k < 2^level turns a state's `products` into x², k steps on."""
        first = self.starts[0] * 0
        first[0] = 1
        rows = _orbit(first, [power.swapaxes(0, 1) for power in self.powers[:level]], 1 << level)
        return products(rows, doubled=True)

    def orbit(self, which: int, level: int, count: int) -> Scalar:
        """The `products` of w's state (0) or u's (1) at the first ``count`` multiples of 2^level."""
        return products(_orbit(self.starts[which], self.powers[level:], count))


def squared_repeatedly(
    recurrence: Recurrence,
    step: Scalar,
    shift: Scalar,
    scale: Scalar,
    *,
    one: Scalar,
    stack: Callable[[Sequence[Scalar]], Scalar],
    levels: int,
) -> tuple[list[Scalar], Scalar]:
    """The fields of a `Motion` for the modes ζs = ``step``, with σ = 1 + ``shift`` and each step scaled."""
    zero = one + -one
    memory, numerator = ([one * a for a in part] for part in (recurrence.memory, recurrence.numerator))
    closed = [d + step * n for d, n in zip([zero, *memory], numerator, strict=False)]
    chi = _shifted([*closed, one], shift)[:-1]
    order = len(chi)
    rows = [[{0: one + shift, 1: one}.get(j - i, zero) for j in range(order)] for i in range(order)]
    rows[-1] = [entry + -a for entry, a in zip(rows[-1], chi, strict=True)]
    powers = [stack([stack(row) for row in rows]) * scale]
    while len(powers) < levels:
        last = powers[-1]
        terms = [last[:, j, None] * last[None, j] for j in range(order)]
        powers.append(sum(terms[1:], terms[0]))
    starts = [stack(_first_state(_shifted(top, shift), chi)) for top in (memory, numerator)]
    return powers, stack(starts)


def _shifted(coefficients: list[Scalar], shift: Scalar) -> list[Scalar]:
    """The coefficients of p(x + shift), by Horner's rule."""
    result = list(coefficients)
    for done in range(len(result) - 1):
        for i in range(len(result) - 2, done - 1, -1):
            result[i] = result[i] + shift * result[i + 1]
    return result


def _first_state(top: list[Scalar], chi: list[Scalar]) -> list[Scalar]:
    """The state at t = 0 of the sequence whose transform is top/χ: the first terms of that long division."""
    state: list[Scalar] = []
    for coefficient in reversed(top):
        state.append(sum((-a * y for a, y in zip(reversed(chi), reversed(state), strict=False)), coefficient))
    return state


def _orbit(start: Scalar, powers: Sequence[Scalar], count: int) -> Scalar:
    states = np.empty((len(start), count, start.shape[-1]), dtype=start.dtype)
    states[:, 0] = start
    for level in range((count - 1).bit_length()):
        known, later = states[:, : min(1 << level, count - (1 << level))], states[:, 1 << level : 2 << level]
        np.einsum("abj,bkj->akj", powers[level], known, out=later)
    return states


def products(states: Scalar, *, doubled: bool = False) -> Scalar:
    """For each time a row: every product of two coordinates, for every mode."""
    order, count, modes = states.shape
    pairs = list(zip(*np.triu_indices(order), strict=True))
    table = np.empty((count, len(pairs), modes), dtype=states.dtype)
    for index, (a, b) in enumerate(pairs):
        np.multiply(states[a], states[b], out=table[:, index])
        if doubled and a != b:
            table[:, index] *= 2
    return table
