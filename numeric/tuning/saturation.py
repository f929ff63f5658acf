"""Heavy ball's saturating batch: the least whose best rate comes within a factor of the full batch's."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

from scipy.optimize import brentq

from sgdm.numeric.model import Setting
from sgdm.numeric.progress import Progress
from sgdm.numeric.rates.on_modes import ModeRates
from sgdm.numeric.rates.points import dynamics_at
from sgdm.numeric.tuning.heavy_ball import polyak
from sgdm.numeric.tuning.search import best_found
from sgdm.symbolic.optimisers.methods import heavy_ball

# The search for the batch leaves this many digits of it.
SATURATION_DIGITS = 6
# Below this gap, float64 cannot tell the best momentum from 1.
_LEAST_GAP = 1e-14


def searched_saturation(setting: Setting, factor: Fraction, guess: float, progress: Progress) -> float | None:
    """The batch fraction, under a law with own noise. It is at least one row.

    The best rate at each batch is searched for, so ``guess`` should be the value under the paper's noise.
    None if the spectrum is too ill-conditioned for that search.
    """
    full_gap = float(1 - polyak(setting.spectrum, Fraction(1), None)[1])
    if full_gap < _LEAST_GAP:
        return None
    target = -math.expm1(math.log1p(-full_gap) / factor)

    @cache
    def surplus(log_fraction: float) -> float:
        batch = replace(setting, zeta=Fraction(math.exp(log_fraction)), named_law=setting.law)
        best = best_found(batch, heavy_ball, {}, None, progress).method
        return math.log(ModeRates(batch).rates(dynamics_at(heavy_ball, best.parameters)).gap / target)

    one_row = -math.log(setting.batching.count)
    low = high = max(math.log(guess), one_row)
    stride = 2 * abs(surplus(low)) + 1e-6
    while surplus(high) < 0 and high < 0:
        low, high, stride = high, min(high + stride, 0), 4 * stride
    while surplus(low) > 0 and low > one_row:
        low, high, stride = max(low - stride, one_row), low, 4 * stride
    if surplus(low) >= 0:
        return math.exp(low)
    return math.exp(brentq(surplus, low, high, xtol=10.0 ** -(SATURATION_DIGITS + 1)))
