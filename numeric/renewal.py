"""ψ = F + K∗ψ by power-series division. ``lags[t]`` is the weight of ψ from t steps back, and lags[0] = 0."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from sgdm.numeric.arithmetic import Floats

_EPSILON = 2.0**-52


def growth_exponent(lags: Floats) -> float:
    """The least θ ≥ 0 with Σ lags[t]·e^(−θt) ≤ 1: how fast the feedback makes ψ grow within the run."""
    theta, weighted, times = 0.0, lags, np.arange(len(lags), dtype=float)
    # Newton's method on the logarithm, which is convex, so the steps approach from below.
    while (total := weighted.sum()) > 1:
        step = np.log(total) * total / (weighted @ times[: len(weighted)])
        theta += step
        if step * len(lags) < 0.1:
            break
        alive = slice(min(len(lags), int(800 / theta) + 2))
        weighted = lags[alive] * np.exp(-theta * times[alive])
    return theta


def solve_by_fft(forcing: Floats, lags: Floats) -> tuple[Floats, float]:
    """ψ, and an estimate of its absolute error, which is the same at every step."""
    half = (len(forcing) + 1) // 2
    resolvent = _resolvent(lags[:half])
    through = _convolver(resolvent, len(forcing))
    solution = _doubled(through(forcing[:half])[:half], forcing[half:], lags, through)
    # Each transform adds noise in proportion to its inputs' lengths, and the resolvent passes it on.
    size, norm = np.linalg.norm, np.linalg.norm(resolvent)
    return solution, float(4 * _EPSILON * norm * (size(forcing) + size(lags) * size(solution)))


def _resolvent(lags: Floats) -> Floats:
    """The response to a unit impulse, by Newton's doubling."""
    count = len(lags)
    if count <= 32:
        response = np.ones(count)
        for t in range(1, count):
            response[t] = lags[t:0:-1] @ response[:t]
        return response
    known = _resolvent(lags[: (count + 1) // 2])
    return _doubled(known, np.zeros(count - len(known)), lags, _convolver(known, count))


def _doubled(
    known: Floats, later_forcing: Floats, lags: Floats, through: Callable[[Floats], Floats]
) -> Floats:
    """The second half of a solution: the first half's echo acts on it as more forcing."""
    echo = _convolver(known, len(lags))(lags)[len(known) : len(lags)]
    return np.concatenate([known, through(later_forcing + echo)[: len(later_forcing)]])


def _convolver(fixed: Floats, least_length: int) -> Callable[[Floats], Floats]:
    length = fft.next_fast_len(least_length, real=True)
    transform = fft.rfft(fixed, length)
    return lambda other: fft.irfft(fft.rfft(other, length) * transform, length, overwrite_x=True)
