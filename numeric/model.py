"""The one model, as types. The solvers know nothing else.

A rule is y ← P·y + Q·g, with x = y[0]. Along the eigenvector of eigenvalue s, with p_j = s·E(x − x*)²,

    A = P + ζs·Q·e₀ᵀ        C ← A·C·Aᵀ + α·s·(2ψ + τ·p_j)·QQᵀ        2ψ = Σ p_j + 2·floor.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, runtime_checkable

import numpy as np
from flint import arb, fmpq

from sgdm.numeric.arithmetic.numbers import BALLS, FLOATS, RATIONALS, Arithmetic, Array, Floats, S
from sgdm.numeric.progress import Progress, silent
from sgdm.numeric.rate_model import RateModel
from sgdm.symbolic import symbols
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.optimisers.rules import Method
from sgdm.symbolic.theory.batch_noise import noise_law
from sgdm.symbolic.theory.hurwitz import Integrand, Polynomial


@dataclass(frozen=True)
class Batching:
    """The summed gradient along a mode has the mean ζs(x − x*) and the variance α·s·(2ψ + τ·p_j).

    A weight of 1 stands for ``count`` modes.
    """

    zeta: Fraction
    alpha: Fraction
    tau: Fraction
    count: int

    @classmethod
    def of_rows(cls, zeta: Fraction, n: int | None, law: str) -> "Batching":
        """Batches of ζn distinct rows, under a law of `symbolic.theory.batch_noise`."""
        alpha, tau = noise_law(law)
        if n is None and tau != 0:
            raise InputError(f"The batch noise {law} needs the number of samples; give n (--samples).")
        if zeta == 1:
            return cls(zeta, Fraction(0), Fraction(0), n or 1)
        if n == 1 and tau != 0:
            raise InputError(f"The batch noise {law} needs two samples or more; raise n (--samples).")
        values = RATIONALS.function((symbols.zeta, symbols.n), alpha, tau)(
            RATIONALS.number(zeta), fmpq(n or 1)
        )
        alpha, tau = (Fraction(str(value)) for value in values)
        return cls(zeta, alpha, tau, n or 1)

    @cached_property
    def shared(self) -> Fraction:
        """The factor on E[s²·u(t)²] in the kernel."""
        return self.alpha * self.count

    @cached_property
    def own(self) -> Fraction:
        """The factor by which a mode's own square adds to its noise."""
        return self.alpha * self.tau

    @property
    def noiseless(self) -> "Batching":
        return Batching(self.zeta, Fraction(0), Fraction(0), self.count)


class Path(NamedTuple):
    """A mode's mean motion from x = ``start`` towards ``minimiser``, as a distance from ``centre``."""

    start: int
    minimiser: int
    centre: int


# From x₀ = 0 towards x* = 1: what is left of the way, and what has been covered.
ERROR, PROGRESS = Path(0, 1, 1), Path(0, 1, 0)


class Risk(NamedTuple):
    """A measure of a state variable v: constant + Σ masses·path² + Σ weights·s·Var(v), over the modes.

    One weight may stand for all.
    """

    paths: Mapping[Path, Array]
    weights: Array | float | arb
    constant: float | arb

    def scaled(self, factor: float | arb, constant: float | arb) -> "Risk":
        """factor·risk + constant."""
        paths = {path: masses * factor for path, masses in self.paths.items()}
        return Risk(paths, self.weights * factor, self.constant * factor + constant)


@dataclass(frozen=True)
class Modes:
    """The nonzero eigenvalues in ascending order, as floats or as balls, and the least loss.

    ``errors`` is p_j at the start, summed over the modes that a weight stands for.
    """

    values: Array
    weights: Array
    errors: Array
    floor: float | arb
    # What rounding to float64 took from the last few values.
    residues: Floats | None = None
    # The mass that a quadrature puts at zero in place of small eigenvalues. It is part of the floor.
    unresolved: float | arb = 0.0
    # The mean's part of p_j as masses on squared paths, where the start is not x₀ = 0.
    starts: Mapping[Path, Array] | None = None

    @property
    def forcing(self) -> Array:
        """Each mode's part of the starting loss."""
        return np.asarray(self.errors / 2)

    @property
    def paths(self) -> Mapping[Path, Array]:
        return {ERROR: self.errors} if self.starts is None else self.starts

    @property
    def loss(self) -> Risk:
        """The training loss, which at x drives the batches' noise."""
        return Risk({path: masses / 2 for path, masses in self.paths.items()}, 0.5, self.floor)

    def number(self, value: Fraction) -> float | arb:
        """The value in these modes' arithmetic."""
        return BALLS.number(value) if isinstance(self.floor, arb) else float(value)


@dataclass(frozen=True)
class EdgeValues(Generic[S]):
    """The arguments of a `Polynomial`: its lines at the spectrum's two edges, and its constants."""

    lows: Sequence[S]
    highs: Sequence[S]
    constants: Sequence[S] = ()


class Averager(Protocol[S]):
    """Means and minima over a spectrum, in one arithmetic."""

    @property
    def arithmetic(self) -> Arithmetic[S]: ...

    @property
    def edges(self) -> tuple[S, S]:
        """The least and the greatest nonzero eigenvalue."""

    @property
    def is_discrete(self) -> bool:
        """Whether the edges have mass, so that a pole there makes a mean infinite."""

    @property
    def terms(self) -> int: ...

    def mean(self, integrand: Integrand, at: EdgeValues[S]) -> S:
        """E[s²·integrand]."""

    def least(self, polynomial: Polynomial, at: EdgeValues[S]) -> S:
        """A value with the sign of the polynomial's least value on the spectrum."""


class Measure(Protocol):
    """The eigenvalues' distribution, all that a rate depends on. Balls are at Arb's precision."""

    # What a user should know about the input, such as the rank cut-off that was applied.
    notes: tuple[str, ...] = ()
    rank_cutoff: float | None = None

    @property
    @abstractmethod
    def terms(self) -> int:
        """The number of terms in a mean, which is its cost."""

    @abstractmethod
    def edges(self, arithmetic: Arithmetic[S]) -> tuple[S, S]: ...

    @abstractmethod
    def mean_eigenvalue(self, *, precise: bool) -> arb: ...

    @abstractmethod
    def zero_mass(self) -> arb: ...

    @abstractmethod
    def averager(self, arithmetic: Arithmetic[S]) -> Averager[S]: ...

    def rounded_averager(self) -> Averager[arb]:
        """Means at the speed of floats, whose radii may be estimates."""
        return self.averager(BALLS)

    def thinned_averager(self) -> Averager[Floats]:
        """Means over few nodes, accurate for any function whose poles lie beyond the edges."""
        return self.averager(FLOATS)

    def rational_bounds(self) -> list[Averager[fmpq]]:
        """Where the edges are irrational, a spectrum slightly wider and one slightly narrower."""
        return []


# From the position of each run to a gradient, or to a number, for each. Numbers take a first axis of steps.
Meter = Callable[[Floats], Floats]


class Runs(Protocol):
    """Some runs' problems. Positions may be measured from any point; ``origins`` is the true zero."""

    @property
    def starts(self) -> Floats: ...

    @property
    def origins(self) -> Floats | float: ...

    def gradients(
        self, sizes: Iterator[int], sampling: str, rng: np.random.Generator, ahead: int
    ) -> Iterator[Meter]:
        """For each step, the gradient summed over a new batch of the next size.

        The draws for ``ahead`` steps may be made at once, and before they are needed.
        """

    def loss(self, steps: int) -> Meter:
        """The training loss, prepared for so many steps."""

    def excess(self) -> Meter: ...

    def distance(self) -> Meter: ...

    def test_loss(self) -> Meter: ...


class Draw(NamedTuple):
    """A problem for the simulator. ``runs`` draws the starts of so many runs."""

    runs: Callable[[int], Runs]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Prediction:
    """The loss and the risk at each step, as floats or balls. ``digits`` are those asked for that it has."""

    loss: Array
    risk: Array
    model: str
    warnings: tuple[str, ...] = ()
    digits: int | None = None
    # An estimate of the relative error at the worst step, where the solver has one.
    error: float | None = None


@dataclass(frozen=True)
class Stability:
    """A limit on the step is 0 if no step is stable, infinite if all are, and None if the rule has no step.

    ``limiting_rows`` count from 0, the worst first. ``warnings`` name whatever could not be computed.
    """

    converges: bool | None
    gamma_max: float | None
    gamma_safe: float | None
    limiting_rows: tuple[int, ...]
    floor: float | None
    warnings: tuple[str, ...]
    # The limit of what is measured, where that is not the training loss at x.
    risk: float | None = None


class Forecast(Protocol):
    """What can be said of runs in one `Setting`, by the models that its problem has."""

    def predict(
        self, method: Method, steps: int, model: str | None, digits: int | None, progress: Progress
    ) -> Prediction:
        """The mean loss by this model, or else by the cheapest that is trusted, with any doubts."""

    def losses(self, method: Method, steps: int, model: str) -> Floats:
        """One model's curve of what is measured and nothing else, for searches."""

    def is_modal(self, model: str) -> bool:
        """Whether this model's curve is the recursion on the setting's modes, and nothing more."""

    def trusted_model(self, method: Method, steps: int) -> str: ...

    def doubts(self, method: Method, steps: int, model: str) -> tuple[str, ...]:
        """Why this model's curve may be off."""

    def step_limit(self, method: Method) -> float:
        """The step at which runs stop converging, as well as it is known."""

    def rate_model(self, progress: Progress = silent) -> RateModel:
        """The true rates of constant rules. It refuses a problem that is too large for them."""

    def true_stability(self, method: Method, progress: Progress = silent) -> Stability | None:
        """What the rows themselves say, where they are known."""


class Exponents(NamedTuple):
    """Mode j has the eigenvalue j^−spectrum and the squared target j^−source."""

    spectrum: Fraction
    source: Fraction


@runtime_checkable
class Problem(Protocol):
    """A least-squares problem. ``signal`` and ``noise`` are the paper's R and R̃."""

    n: int | None
    spectrum: Measure
    # Whether the rows themselves are known, and whether their targets are.
    has_rows: bool = False
    has_targets: bool = False
    # Whether a batch is a share of finitely many rows, and not a number of fresh ones.
    has_batch_fractions: bool = True
    # Whether the spectrum came out of a computation in float64.
    is_rounded: bool = False
    # The columns of b, by whose number PyTorch's mean squared error divides.
    outputs: int = 1
    # Where its modes are the first d of an endless power law.
    exponents: Exponents | None = None

    @property
    def strengths(self) -> tuple[str, ...]:
        """Which of the signal and the noise it takes."""
        return () if self.has_targets else ("signal", "noise")

    @property
    def recipe(self) -> dict[str, Any]:
        """The call that builds it, as JSON."""
        return {"call": type(self).__name__}

    @abstractmethod
    def modes(self, signal: float = 1.0, noise: float = 1.0, steps: int = 0) -> Modes:
        """Modes in floats that give the curve up to ``steps``."""

    def far_modes(self, signal: float, noise: float, horizon: int) -> Modes:
        """Modes in floats that give it up to ``horizon``, but only once their oscillations have died out."""
        return self.modes(signal, noise)

    def ball_modes(self, signal: Fraction, noise: Fraction, steps: int) -> Modes:
        """`modes` in balls."""
        raise InputError("This problem is held in float64, so its curve has no certified digits.")

    def limit_modes(self, signal: Fraction, noise: Fraction) -> Modes:
        """Modes in balls whose sums hold for all time."""
        return self.ball_modes(signal, noise, 0)

    def least_loss(self, noise: Fraction) -> arb:
        return BALLS.number(noise / 2) * self.spectrum.zero_mass()

    def mode_count(self, steps: int) -> int:
        """How many modes a curve of this length takes."""
        return self.spectrum.terms

    def default_law(self, zeta: Fraction) -> str:
        """The batch noise unless one is named: that of random singular vectors, wherever it is defined."""
        has_whole_rows = self.n is not None and self.n >= 2 and zeta * self.n >= 1
        return "haar" if has_whole_rows else "paper"

    def batching(self, zeta: Fraction, law: str) -> Batching:
        return Batching.of_rows(zeta, self.n, law)

    @property
    def batch_unit(self) -> int | None:
        """The rows in a batch with ζ = 1."""
        return self.n

    def require_strengths(self, signal: Fraction, noise: Fraction) -> None:
        """Refuse a signal or a noise that the problem itself sets."""
        return

    def distance(self, modes: Modes, setting: "Setting") -> Risk:
        """The squared distance from the minimiser nearest x₀."""
        paths = {path: masses / modes.values for path, masses in modes.paths.items()}
        return Risk(paths, 1 / modes.values, modes.number(Fraction(0)))

    @abstractmethod
    def test_loss(self, modes: Modes, setting: "Setting") -> Risk: ...

    def has_slope(self, risk: str, noise: Fraction) -> bool:
        """Whether the risk of this name has a slope at the training loss's minimiser."""
        return False

    def sees_null_space(self, risk: str) -> bool:
        """Whether it depends on a part of x₀ that lies outside the rows' span."""
        return False

    @abstractmethod
    def columns(self, n: int) -> int:
        """The width of the rows that `draw` gives."""

    @abstractmethod
    def draw(self, n: int, signal: float, noise: float, rng: np.random.Generator) -> Draw: ...

    def forecast(self, setting: "Setting") -> Forecast | None:
        """Finer models than that of the modes, if the problem has any."""
        return None


class Quantity(NamedTuple):
    """A kind of risk: its name, its words, how it is predicted, and how a real run measures it."""

    name: str
    label: str
    of_modes: Callable[[Modes, "Setting"], Risk]
    of_runs: Callable[[Runs, int], Meter]


@dataclass(frozen=True)
class Setting:
    """A problem, its batch ζ, the sizes of the signal and the noise, and what is measured."""

    problem: Problem
    zeta: Fraction
    signal: Fraction = Fraction(1)
    noise: Fraction = Fraction(1)
    # The batch noise that the user named, if any.
    named_law: str | None = None
    # None is the training loss, and x.
    quantity: Quantity | None = None
    at: str | None = None
    # The batch size at each step, where it changes. ζ is then the first.
    batches: Floats | None = None

    @property
    def risk_name(self) -> str:
        return self.quantity.name if self.quantity else "train"

    @property
    def measures_loss(self) -> bool:
        """Whether what is measured is the training loss at x."""
        return self.risk_name == "train" and self.at in (None, "x")

    @property
    def has_row_noise(self) -> bool:
        """Whether the batches' noise is that of known rows, which no law on the modes gives."""
        return self.problem.has_rows and self.zeta < 1

    @property
    def of_loss(self) -> "Setting":
        """The same, measuring that."""
        return replace(self, quantity=None, at=None)

    @property
    def spectrum(self) -> Measure:
        return self.problem.spectrum

    @property
    def law(self) -> str:
        """The batch noise that the modes are given."""
        return self.named_law or self.problem.default_law(self.zeta)

    @cached_property
    def batching(self) -> Batching:
        return self.problem.batching(self.zeta, self.law)

    def modes(self, steps: int = 0) -> Modes:
        return self.problem.modes(float(self.signal), float(self.noise), steps)

    def risk(self, modes: Modes) -> Risk:
        return self.quantity.of_modes(modes, self) if self.quantity else modes.loss

    def samples(self, purpose: str) -> int:
        """The rows in a batch with ζ = 1."""
        if (unit := self.problem.batch_unit) is None:
            raise InputError(f"{purpose} needs the number of samples; give n (--samples).")
        return unit

    @property
    def batch_size(self) -> Fraction:
        return self.zeta * self.samples("A value in PyTorch's units (lr, weight_decay)")

    def gamma(self, lr: Fraction) -> Fraction:
        """The step on the summed gradient that PyTorch's step on the mean squared error amounts to."""
        return lr / self.lr(Fraction(1))

    def lr(self, gamma: Fraction) -> Fraction:
        return gamma * self.batch_size * self.problem.outputs / 2

    @property
    def mse_factor(self) -> Fraction:
        """From the loss to the mean squared error."""
        return self.zeta / self.lr(Fraction(1))

    def in_own_units(self, method: Method) -> dict[str, Fraction]:
        """The method's values, with PyTorch's lr and weight_decay turned into the step and wd."""
        values = dict(method.parameters)
        if method.lr is not None:
            values[method.rule.step or ""] = self.gamma(method.lr)
        if method.weight_decay is not None:
            values["wd"] = self.lr(method.weight_decay)
        return values
