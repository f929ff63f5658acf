"""Rates for many settings of the hyperparameters at once, in float64."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from sgdm.numeric import spectra
from sgdm.numeric.arithmetic import FLOATS, Floats, Scalar
from sgdm.numeric.averaging import Averager, SumAverager
from sgdm.numeric.compression import Nodes, compressed
from sgdm.numeric.double_double import DoubleDouble
from sgdm.numeric.feedback import Feedback, Recurrence, recurrence_at
from sgdm.numeric.mode_roots import growth, slowest_root
from sgdm.numeric.progress import Progress, silent
from sgdm.numeric.spectra import FiniteSpectrum, Spectrum
from sgdm.symbolic.rules import UpdateRule

_CHUNK = 1 << 13
_TOLERANCE = 2.0**-46

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class GridRates:
    """NaN marks what does not exist."""

    lambda_max: Floats
    kernel_norm: Floats
    xi: Floats
    rate: Floats
    gap: Floats
    converges: NDArray[np.bool_]


def thinned_averager(spectrum: Spectrum) -> Averager:
    """Float means over few nodes, right to rounding error for any function whose poles lie beyond the edges."""
    if not isinstance(spectrum, FiniteSpectrum):
        return spectra.averager(spectrum, FLOATS)
    low, high = spectrum.values[[0, -1]]
    nodes = compressed(
        Nodes(DoubleDouble.of(spectrum.values), np.asarray(spectrum.weights)[None]),
        lambda rings: ((rings.real > low) & (rings.real < high)).all(axis=-1),
    )
    order = np.argsort(nodes.values.high)
    return SumAverager(FLOATS, nodes.values.high[order], nodes.masses[0, order])


def grid_rates(
    averager: Averager,
    rule: UpdateRule,
    values: Mapping[str, Scalar],
    zeta: Fraction,
    *,
    printed: bool = False,
    progress: Progress = silent,
) -> GridRates:
    """The rates where each hyperparameter is an array or a number. ``printed`` takes Ξ from (17) as printed."""
    with np.errstate(all="ignore"):
        recurrence = recurrence_at(rule, {name: np.asarray(x, float) for name, x in values.items()}, FLOATS)
        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        table = np.stack(
            [np.broadcast_to(a, shape).ravel() for a in (*recurrence.memory, *recurrence.numerator)]
        )
        # A pole of the rule's coefficients leaves a rule that does not move, which does not converge.
        table[:, ~np.isfinite(table).all(axis=0)] = 0
        parts = []
        for start in range(0, table.shape[1], _CHUNK):
            progress("Sweeping", start, table.shape[1])
            parts.append(_Settings(averager, table[:, start : start + _CHUNK], zeta).rates(printed))
    columns = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(GridRates))
    return GridRates(*(column.reshape(shape) for column in columns))


@dataclass(frozen=True)
class _Settings:
    averager: Averager
    table: Floats
    zeta: Fraction

    def feedback(self, which: Indices | slice = slice(None)) -> Feedback:
        rows, order = self.table[:, which], len(self.table) // 2
        return Feedback.of(Recurrence(list(rows[:order]), list(rows[order:])), self.zeta, self.averager)

    def rates(self, printed: bool) -> GridRates:
        zero = np.zeros(self.table.shape[1])
        stable = self.feedback().margin(zero) > 0
        edge = self.edge(stable)
        if self.zeta == 1:
            norm, root = zero, zero + np.nan
        else:
            norm = np.where(stable, self.feedback().gain(zero), np.nan)
            root = self.root(edge, norm, printed)
        e = np.where(np.isnan(root), edge, root)
        return GridRates(
            (1 - edge) ** 2, norm, (1 - root) ** -2.0, (1 - e) ** 2, e * (2 - e), stable & (norm < 1)
        )

    def edge(self, stable: NDArray[np.bool_]) -> Floats:
        """1 − √λ."""
        feedback = self.feedback()
        ends = (feedback.recurrence.characteristic(feedback.zeta * s) for s in self.averager.edges)
        excess = np.maximum(*(growth(slowest_root(chi)) for chi in ends))
        edge: Floats = -excess / (1 + np.sqrt(np.maximum(1 + excess, 0)))
        if feedback.recurrence.order == 3:
            # With three roots, the slowest mode may lie inside the spectrum.
            just_outside = edge - 1e-9 * abs(edge)
            inside = np.flatnonzero(~(feedback.margin(just_outside) > 0) & ~(stable & (edge == 0)))

            def margin(e: Floats, which: Indices) -> Floats:
                return np.asarray(self.feedback(inside[which]).margin(e))

            edge[inside] = _roots(margin, _widened(margin, just_outside[inside]), just_outside[inside])
        return edge

    def root(self, edge: Floats, norm: Floats, printed: bool) -> Floats:
        """1 − 1/√Ξ."""

        def slack(e: Floats, which: Indices) -> Floats:
            gain = self.feedback(which).gain(e) * ((1 - e) ** 2 if printed else 1)
            return np.where((gain >= 0) & (gain < np.inf), 2 / (1 + gain) - 1, -1)

        everywhere = np.arange(len(edge))
        has_pole = isinstance(self.averager, SumAverager)
        sought = everywhere if has_pole else np.flatnonzero(slack(edge, everywhere) < 0)
        good, beyond = np.zeros(len(edge)), sought[~(norm[sought] < 1)]
        good[beyond] = _widened(lambda e, which: slack(e, beyond[which]), edge[beyond])
        sought = sought[~np.isnan(good[sought])]
        ends, span = edge[sought], (edge - good)[sought]
        # Marchenko–Pastur's feedback has a square-root singularity at the edge, which this variable removes.
        power = 1 if has_pole else 2
        share = _roots(
            lambda x, which: np.where(x > 0, slack(ends[which] - span[which] * x**power, sought[which]), -1),
            np.ones(len(sought)),
            np.zeros(len(sought)),
        )
        root = np.full(len(edge), np.nan)
        root[sought] = ends - span * share**power
        return root


Function = Callable[[Floats, Indices], Floats]


def _widened(slack: Function, e: Floats) -> Floats:
    """For each e, that of a larger radius at which the slack is positive; NaN if there is none."""
    radius, which = np.maximum(1 - e, 1), np.arange(len(e))
    for factor in (1.5, 2, 4, 16, 2**8, 2**16, 2**32, 2**64):
        radius[which] *= factor
        which = which[~(slack(1 - radius[which], which) > 0)]
    radius[which] = np.nan
    return 1 - radius


def _roots(slack: Function, good: Floats, bad: Floats) -> Floats:
    """Roots between points of positive and of negative slack, by the Anderson–Björck false position."""
    which, result = np.arange(len(good)), good.copy()
    new, far = good, bad
    new_value, far_value = slack(good, which), np.minimum(slack(bad, which), -1e-300)
    for count in range(200):
        if not len(which):
            break
        share = new_value / (new_value - far_value)
        # An occasional halving bounds the work where the function is far from a line.
        x = new + (far - new) * (0.5 if count > 8 and count % 3 == 0 else share)
        value = slack(x, which)
        same = (value > 0) == (new_value > 0)
        damping = 1 - value / new_value
        far_value = np.where(same, far_value * np.where(damping > 0, damping, 0.5), new_value)
        far, step = np.where(same, far, new), abs(x - new)
        result[which] = x
        going = (abs(far - x) > _TOLERANCE * abs(x)) & (value != 0)
        going &= (step > _TOLERANCE * abs(x)) | (abs(value) > 2.0**-40 * abs(far_value))
        which, new, far, new_value, far_value = (a[going] for a in (which, x, far, value, far_value))
    return result
