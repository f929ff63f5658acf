"""The unbroken range of steps around the best one whose excess is within a tenth of its own."""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cache

import numpy as np
from scipy.optimize import brentq, fminbound

from sgdm.numeric.arithmetic.numbers import Floats
from sgdm.numeric.curves.forecast import forecast_of
from sgdm.numeric.model import Setting
from sgdm.numeric.tuning.axes import Optimum
from sgdm.numeric.tuning.finite_run import constant_landscape
from sgdm.numeric.tuning.landscape import Landscape
from sgdm.numeric.tuning.scan import depths, resolved
from sgdm.symbolic.optimisers.rules import step_of

_FLATNESS = 1.1
# Finer than a search needs, since no peak between two points may be missed.
_PHASE = math.pi / 8
# The distances from the best step, in its logarithm, up to which it is followed at once.
_REACHES = (0, 0.1, 0.3, 0.6, 1, 1.5, 2, 3, 4, 6, 9, 13, 18)
# A range that would take more points than this ends where they do.
_MOST_POINTS = 2000
_CHUNK = 16


def flat_range(setting: Setting, best: Optimum, steps: int) -> tuple[float, float] | None:
    """The ends are rounded inwards, to three digits or as many more as show the range's width."""
    gamma, name = float(step_of(best.method) or 0), best.method.rule.step or ""
    limit = forecast_of(setting).step_limit(best.method)
    if not 0 < gamma < limit:
        return None

    def values(points: Floats) -> dict[str, Floats]:
        held = {key: np.full(len(points), float(x)) for key, x in best.method.parameters.items()}
        return held | {name: gamma * np.exp(points[:, 0])}

    landscape = constant_landscape(setting, best.method.rule, steps, best.model or "volterra", values)
    bound, reaches = _FLATNESS * landscape.excess(np.zeros(1)), np.array(_REACHES)
    below = _end(landscape, -reaches, bound)
    above = _end(landscape, np.unique(reaches.clip(max=math.log(limit / gamma))), bound)
    low, high = 0 if below == -reaches[-1] else gamma * math.exp(below), gamma * math.exp(above)
    digits = min(max(3, 2 - math.floor(math.log10(max(above - below, 1e-16)))), 15)
    return (
        min(float(Context(digits, ROUND_CEILING).create_decimal(repr(low))), gamma),
        max(float(Context(digits, ROUND_FLOOR).create_decimal(repr(high))), gamma),
    )


def _end(landscape: Landscape, reaches: Floats, bound: float) -> float:
    """Walking out from the best step, the last coordinate before the excess first passes the bound."""

    @cache
    def overshoot(x: float) -> float:
        return math.log(np.clip(landscape.excess(np.array([x])) / bound, 1e-10, 1e10))

    walked, overshoots = [0.0], [-math.log(_FLATNESS)]
    for reach in reaches[1:]:
        ends = np.array([[walked[-1]], [reach]])
        ahead = resolved(landscape, ends, bound, _PHASE, _MOST_POINTS)[1:]
        for chunk in np.array_split(ahead, math.ceil(len(ahead) / _CHUNK)):
            checked = max(len(walked) - 1, 1)
            walked += chunk[:, 0].tolist()
            overshoots += np.log((landscape.excesses(chunk) / bound).clip(1e-10, 1e10)).tolist()
            peaks = overshoots + depths(-np.array(overshoots), np.zeros(len(walked)))
            for i in range(checked, len(walked)):
                if overshoots[i] > 0:
                    return _last_within(overshoot, walked[i - 1], walked[i])
                if peaks[i] > 0 and i + 1 < len(walked):
                    peak = _peak(overshoot, *sorted([walked[i - 1], walked[i + 1]]))
                    if overshoot(peak) > 0:
                        return _last_within(overshoot, walked[i - 1], peak)
            if len(walked) > _MOST_POINTS:
                return walked[-1]
    return walked[-1]


def _peak(overshoot: Callable[[float], float], low: float, high: float) -> float:
    return float(fminbound(lambda x: -overshoot(x), low, high, xtol=(high - low) / 100))


def _last_within(overshoot: Callable[[float], float], inner: float, outer: float) -> float:
    """The crossing, moved inwards by the root finder's tolerance."""
    if overshoot(inner) * overshoot(outer) >= 0:
        return inner
    return float(brentq(overshoot, inner, outer, xtol=1e-15, rtol=1e-3)) * (1 - 1e-3)
