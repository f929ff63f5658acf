"""One setting of the hyperparameters, and how it fares."""

import math
from dataclasses import replace
from fractions import Fraction

import mpmath

from sgdm.analysis import analysis_of
from sgdm.curve import CURVE_DIGITS, curve_of
from sgdm.numeric.arithmetic import BALLS
from sgdm.numeric.precision import bits_for, working_at
from sgdm.numeric.progress import Progress
from sgdm.report import Cell, Report, hyperparameter, number, symbol, words
from sgdm.results import Enclosure, Real, Result, optional, real, result
from sgdm.setting import Setting
from sgdm.symbolic.rules import Method

_NAMES = ("rate", "gap", "converges", "gamma_max", "loss_limit")


@result
class Choice(Result):
    """``margin`` is 1 − γ/γ_max, the distance from divergence. ``loss`` is at the step that was tuned for."""

    gamma: Real | None
    momentum: Real | None
    parameters: dict[str, Real]
    rate: Real | None
    gap: Real | None
    converges: bool | None
    iterations_per_decade: float | None
    gamma_max: Real | None
    margin: float | None
    loss_limit: Real | None
    lr: Real | None = optional()
    loss: Real | None = optional()
    mse: Real | None = optional()
    model: str | None = optional()
    enclosures: dict[str, Enclosure] | None = optional()

    def _report(self) -> Report:
        return Report("Hyperparameters, and how they fare.", rows_of([self]))


def exact_real(value: Fraction, digits: int | None) -> Real:
    with working_at(bits_for(digits or 17)):
        return real(BALLS.number(value), digits)


def choice_of(
    setting: Setting,
    method: Method,
    steps: int | None,
    digits: int | None,
    model: str | None,
    progress: Progress,
) -> Choice:
    analysis = analysis_of(setting, method, _NAMES, digits, progress)
    gamma = method.parameters.get("gamma")
    parameters = {name: exact_real(value, digits) for name, value in method.parameters.items()}
    knows_n = setting.problem.n is not None and gamma is not None
    choice = Choice(
        gamma=parameters.get("gamma"),
        momentum=parameters.get("Delta"),
        parameters=parameters,
        rate=analysis.rate,
        gap=analysis.gap,
        converges=analysis.converges,
        iterations_per_decade=_iterations(analysis.rate, analysis.gap) if analysis.converges else None,
        gamma_max=analysis.gamma_max,
        margin=_margin(gamma, analysis.gamma_max),
        loss_limit=analysis.loss_limit,
        lr=exact_real(setting.lr(gamma), digits) if knows_n and gamma else None,
        enclosures=analysis.enclosures,
        digits=digits,
        warnings=tuple(
            warning for warning in analysis.warnings if warning not in setting.digit_warnings(digits)
        ),
    )
    if steps is None:
        return choice
    curve = curve_of(setting, method, steps, None if setting.data else digits, model, progress)
    loss, mse = (None if series is None else series.item(-1) for series in (curve.loss, curve.mse))
    return replace(choice, loss=loss, mse=mse, model=curve.model, warnings=choice.warnings + curve.warnings)


def _iterations(rate: Real | None, gap: Real | None) -> float | None:
    if rate is None or not gap:
        return None
    if not rate:
        return 0.0
    return -math.log(10) / (math.log1p(-float(gap)) if gap < 0.5 else float(mpmath.log(rate)))


def _margin(gamma: Fraction | None, limit: Real | None) -> float | None:
    return float(f"{1 - float(gamma) / float(limit):.6g}") if gamma and limit else None


def rows_of(choices: list[Choice]) -> list[list[Cell]]:
    """A row for each quantity, with a cell for each choice."""

    def row(label: Cell, name: str, digits: int | None = None) -> list[Cell]:
        return [label, *(number(getattr(choice, name), digits or choice.digits) for choice in choices)]

    first = choices[0]
    rows = [
        [hyperparameter(name), *(number(choice.parameters[name], choice.digits) for choice in choices)]
        for name in first.parameters
    ]
    shown = {"lr": None, "loss": first.digits or CURVE_DIGITS, "mse": CURVE_DIGITS}
    rows += [row(words(name), name, shown[name]) for name in shown if getattr(first, name) is not None]
    rows += [
        [
            words("converges"),
            *(words({True: "yes", False: "no", None: "undecided"}[c.converges]) for c in choices),
        ],
        row(words("rate"), "rate"),
        row(words("gap"), "gap"),
        row(words("iterations per decade"), "iterations_per_decade", 6),
        row(symbol("margin 1 − γ/γ_max", r"1 - \gamma/\gamma_{\max}"), "margin", 3),
        row(words("noise floor"), "loss_limit"),
    ]
    return rows
