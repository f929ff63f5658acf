"""The Volterra equation's solution in float64, to 1e-9 relative at every step.

1. Many eigenvalues are compressed into a few nodes.
2. With t = i·2ᵐ + k, w(t)² is a sum of products of a term in i and a term in k, so F and K are matrix products.
3. Term t is scaled by the inverse of the curve's own decay, and the convolution is solved by FFT.

Steps 1 and 3 estimate their errors, and give way to slower methods where these are too large.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import attrgetter

import numpy as np
from flint import arb

from sgdm.numeric.arithmetic import FLOATS, Floats, Scalar
from sgdm.numeric.compression import Nodes, compressed
from sgdm.numeric.double_double import DoubleDouble
from sgdm.numeric.enclosures import enclose
from sgdm.numeric.feedback import Recurrence, minimal_recurrence
from sgdm.numeric.mode_roots import growth, slowest_root
from sgdm.numeric.modes import Modes, float_modes
from sgdm.numeric.motion import Extended, Motion, motion_of
from sgdm.numeric.progress import Progress, silent
from sgdm.numeric.renewal import growth_exponent, solve_by_fft
from sgdm.numeric.spectra import MarchenkoPastur, Spectrum
from sgdm.numeric.stepping import solve_by_stepping
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.rules import Method

MAX_STEPS = 10**8
_TOLERANCE = 2e-10
# A mode is dropped once it has fallen by e to this power, against the slowest.
_FADED, _UNDERFLOWED = 100.0, 800.0
_TABLE_ENTRIES = 1 << 21
_MOTION_CHUNK = 1 << 13
_DOUBLE_DOUBLES = Extended(DoubleDouble.of, DoubleDouble.stack, attrgetter("high"), attrgetter("high"))


@dataclass(frozen=True)
class FloatCurve:
    """A loss past float64's range is 0 or inf. ``solver`` is product (no noise), fft or stepping."""

    loss: Floats
    solver: str
    nodes: int


def spectrum_curve(
    spectrum: Spectrum,
    method: Method,
    zeta: Fraction,
    steps: int,
    signal: Fraction,
    noise: Fraction,
    progress: Progress = silent,
) -> FloatCurve:
    """ψ(0), …, ψ(steps) for an isotropic signal and noise."""
    horizon, rate = steps, 0.0
    if isinstance(spectrum, MarchenkoPastur) and steps > 1000:
        # The law needs a node for each step, so it pays to know where the curve leaves float64's range.
        ball = enclose(spectrum, method, zeta, ["rate"], digits=None).values.get("rate")
        rate = float(ball) if isinstance(ball, arb) else 0.0
        vanishes = rate < 1 and (spectrum.ratio > 1 or not noise)
        if rate and (vanishes or rate > 1) and (signal or noise):
            margin = abs(math.log(max(signal, noise))) + 1000
            horizon = min(steps, 100 + int(margin / abs(math.log(rate))))
    curve = volterra_curve(
        float_modes(spectrum, horizon, signal, noise), method, zeta, horizon, progress, rate
    )
    return replace(curve, loss=np.pad(curve.loss, (0, steps - horizon), mode="edge"))


def volterra_curve(
    modes: Modes, method: Method, zeta: Fraction, steps: int, progress: Progress = silent, rate: float = 0.0
) -> FloatCurve:
    """ψ(0), …, ψ(steps). Knowing the asymptotic ``rate`` may save work."""
    if not modes.forcing.any() and (zeta == 1 or not modes.floor):
        return FloatCurve(np.full(steps + 1, modes.floor), "product", 0)
    residues = np.zeros(len(modes.values))
    if modes.residues is not None:
        residues[len(residues) - len(modes.residues) :] = modes.residues
    masses = np.stack([modes.forcing, float(zeta * (1 - zeta)) * modes.weights * modes.values**2])
    nodes = Nodes(DoubleDouble(modes.values, residues), masses)
    if zeta == 1 and not modes.forcing.all():
        nodes = Nodes(nodes.values[masses[0] > 0], masses[:, masses[0] > 0])
    run = _Run(minimal_recurrence(method), zeta, modes.floor, steps + 1, progress)
    with np.errstate(under="ignore", over="ignore", invalid="ignore"):
        rate = max(rate, run.reference_rate(nodes.values.high[[0, -1]]))

        def tame(rings: Scalar) -> Scalar:
            return run.count * np.log((1 + growth(run.roots(rings)).max(axis=-1)).clip(1e-300) / rate) < 3

        if rate < 1e100:
            curve = run.solve(compressed(nodes, tame), rate) or run.solve(nodes, rate)
            if curve and not np.isnan(curve.loss).any():
                return curve
    raise InputError("The loss grows too fast for float64. Lower the step size, or ask for digits.")


@dataclass(frozen=True)
class _Run:
    recurrence: Recurrence
    zeta: Fraction
    floor: float
    count: int
    progress: Progress

    def roots(self, values: Scalar) -> Scalar:
        return slowest_root(self.recurrence.converted(FLOATS).characteristic(float(self.zeta) * values))

    def reference_rate(self, values: Floats) -> float:
        """The slowest decay among these modes and the floor, kept clear of zero."""
        return max(1 + float(growth(self.roots(values)).max()), 1.0 if self.floor else 1e-6)

    def solve(self, nodes: Nodes, rate: float) -> FloatCurve | None:
        """The curve, or None if the nodes are a compression that is not accurate enough."""
        scale = max(rate, self.reference_rate(nodes.values.high)) ** -0.5
        rows = nodes.masses if nodes.errors is None else np.vstack([nodes.masses, nodes.errors])
        sums = self.sums(nodes.values, rows, scale, _FADED)
        forcing, lags = sums[0] + self.scaled_floor(scale), np.r_[0, sums[1, :-1] * scale**2]
        dropped = math.exp(-_FADED) * self.count ** (2 * self.recurrence.order - 2) * forcing.max()
        errors = (
            None
            if nodes.errors is None
            else abs(sums[2]) + np.r_[0, abs(sums[3, :-1])] * scale**2 * forcing[0]
        )
        del sums

        theta, loss, error, solver = growth_exponent(lags), forcing, 0.0, "product"
        if theta:
            tilt = np.exp(-theta * np.arange(self.count))
            for series in (forcing, lags) if errors is None else (forcing, lags, errors):
                series *= tilt
        if self.zeta < 1:
            (loss, error), solver = solve_by_fft(forcing, lags), "fft"
        exponent = theta - 2 * math.log(scale)
        if not error + dropped < _TOLERANCE * loss.min():
            scale *= math.exp(-theta / 2)
            loss, exponent = self.slowly(nodes, scale), -2 * math.log(scale)
            solver = "stepping" if self.zeta < 1 else solver
        if errors is not None and (errors > _TOLERANCE * loss).any():
            return None
        return FloatCurve(_unscaled(loss, exponent), solver, nodes.masses.shape[1])

    def slowly(self, nodes: Nodes, scale: float) -> Floats:
        forcing: Floats = self.sums(nodes.values, nodes.masses[:1], scale, _UNDERFLOWED)[0]
        forcing += self.scaled_floor(scale)
        if self.zeta == 1:
            return forcing
        motion = self.motion(nodes.values, scale, min(self.count, 257))
        return solve_by_stepping(forcing, motion, nodes.masses[1] * scale**2, self.progress)

    def scaled_floor(self, scale: float) -> Floats | float:
        return (
            self.floor * scale ** np.arange(0, 2 * self.count, 2) if self.floor and scale != 1 else self.floor
        )

    def motion(self, values: DoubleDouble, scale: float, count: int) -> Motion:
        exact = self.recurrence
        parts = (
            [DoubleDouble.ratio(int(a.p), int(a.q)) for a in part] for part in (exact.memory, exact.numerator)
        )
        step = values * DoubleDouble.ratio(self.zeta.numerator, self.zeta.denominator)
        return motion_of(Recurrence(*parts), step, scale, count, _DOUBLE_DOUBLES)

    def sums(self, values: DoubleDouble, masses: Floats, scale: float, depth: float) -> Floats:
        """Σ masses·w(t)² for the even rows and Σ masses·u(t)² for the odd, each step scaled."""
        fading = -np.log((1 + growth(self.roots(values.high))).clip(1e-6) * scale**2)
        lifetimes = (depth / fading.clip(depth / self.count)).astype(int).clip(min(self.count, 16))
        order = np.argsort(-lifetimes, kind="stable")
        sums = np.zeros((len(masses), self.count))
        for start in range(0, len(order), _MOTION_CHUNK):
            chunk = order[start : start + _MOTION_CHUNK]
            motion = self.motion(values[chunk], scale, int(lifetimes[chunk[0]]) + 1)
            for group, count in _groups(lifetimes[chunk] + 1, self.count):
                self.progress("Summing the modes", start + group.start, len(order))
                _add_sums(sums[:, :count], motion.of(group), masses[:, chunk[group]])
        return sums


def _groups(lifetimes: Scalar, most: int) -> list[tuple[slice, int]]:
    """Runs of modes with like lifetimes, which descend, and small enough tables; with each run's steps."""
    groups, start = [], 0
    while start < len(lifetimes):
        longest = int(lifetimes[start])
        alike = int(np.searchsorted(-lifetimes, -longest / 3))
        stop = min(max(alike, start + 16), start + 1 + _TABLE_ENTRIES // (8 * math.isqrt(longest)))
        groups.append((slice(start, stop), min(longest, most)))
        start = stop
    return groups


def _add_sums(sums: Floats, motion: Motion, masses: Floats) -> None:
    count = sums.shape[1]
    level = (count - 1).bit_length() + 1 >> 1
    blocks = -(-count >> level)
    readouts = motion.readouts(level).reshape(1 << level, -1)
    for which in range(min(2, len(masses))):
        if masses[which].any():
            orbit = motion.orbit(which, level, blocks)
            for row in range(which, len(masses), 2):
                if masses[row].any():
                    sums[row] += ((orbit * masses[row]).reshape(blocks, -1) @ readouts.T).ravel()[:count]


def _unscaled(loss: Floats, exponent: float) -> Floats:
    if exponent:
        # In two halves, since the whole factor may leave float64's range before the loss does.
        half = np.exp(np.arange(len(loss)) * (exponent / 2))
        loss = np.where(loss > 0, loss * half * half, 0)
    # A subnormal number has lost its digits.
    loss[loss < np.finfo(float).tiny] = 0
    return loss
