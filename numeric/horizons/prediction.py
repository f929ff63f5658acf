"""The one place where a method is chosen for given times: stepping, the contour, or squaring."""

import math
from dataclasses import replace

import numpy as np

from sgdm.numeric.arithmetic.numbers import Floats, Indices
from sgdm.numeric.course import Course, varies
from sgdm.numeric.curves.forecast import CURVE_DIGITS, MAX_STEPS, ModeForecast, forecast_of
from sgdm.numeric.horizons.far import TOLERANCE, Estimate, FarCurves
from sgdm.numeric.horizons.squaring import MAX_MOMENTS, MAX_UNCOUPLED_MODES, can_square, squared
from sgdm.numeric.model import Prediction, Setting
from sgdm.numeric.progress import Progress, silent
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.optimisers.rules import Method

MAX_TIME = 10**15
# So many steps cost no more than the contour.
NEAR = 20_000
# The most steps that are taken only to check the contour, and those taken to better it or for a search.
_CHECKED, _AFFORDABLE = 10**5, 10**6


def predicted_at(
    course: Course, times: Indices, model: str | None, digits: int | None, progress: Progress
) -> Prediction:
    setting, method, last = course.setting, course.method, int(times.max())
    forecast = forecast_of(setting)
    if varies(setting, method):
        last = course.steps
    elif last > NEAR:
        model = model or forecast.trusted_model(method, last)
        if forecast.is_modal(model) and (found := _far(setting, method, times, digits, progress)):
            return replace(found, warnings=(*forecast.doubts(method, last, model), *found.warnings))
    _require_steppable(last, digits)
    found = forecast.predict(method, last, model, digits, progress)
    return replace(found, loss=found.loss[times], risk=found.risk[times])


class Probe:
    """What is measured in runs of ``steps``, for searches: unchecked, and NaN where it is costly."""

    def __init__(self, setting: Setting, steps: int) -> None:
        self._forecast, self._far = forecast_of(setting), FarCurves(setting, steps)

    def __call__(self, method: Method, times: Indices, model: str) -> Floats:
        last, values = int(times.max()), np.full(len(times), np.nan)
        if varies(self._far.setting, method):
            return self._forecast.losses(method, self._far.horizon, model)[times]
        if last > NEAR and self._forecast.is_modal(model):
            values = self._far.values(method, times.astype(float))
            last = int(times[np.isnan(values) & (times <= _AFFORDABLE)].max(initial=-1))
        _require_steppable(last, None)
        if (is_due := np.isnan(values) & (times <= last)).any():
            values[is_due] = self._forecast.losses(method, last, model)[times[is_due]]
        return values


def _require_steppable(last: int, digits: int | None) -> None:
    if last <= MAX_STEPS:
        return
    if digits:
        raise InputError(
            f"Certified digits at far times need few eigenvalues: at most {MAX_MOMENTS} moments, of "
            f"which heavy ball has six for each, or with a full batch {MAX_UNCOUPLED_MODES:,} "
            "eigenvalues; and fewer with many digits. Leave out the digits."
        )
    raise InputError(
        f"Past {MAX_STEPS:.0e} steps, data has only the volterra model of the training loss or the excess. "
        "Ask for that, or for earlier times."
    )


def _far(
    setting: Setting, method: Method, times: Indices, digits: int | None, progress: Progress
) -> Prediction | None:
    """None if the digits are beyond squaring."""
    settings = [setting] if setting.measures_loss else [setting.of_loss, setting]
    if digits and not setting.problem.has_rows:
        if not all(can_square(each, method, times, digits) for each in settings):
            return None
        balls = [squared(each, method, times, digits, progress) for each in settings]
        return Prediction(balls[0], balls[-1], "volterra", digits=digits)
    found = [_estimated(each, method, times, progress) for each in settings]
    errors, warnings = np.max([each.errors for each in found], axis=0), list[str]()
    error = float(errors.max())
    if not error <= TOLERANCE:
        cause = f"At step {times[errors.argmax()]:,} the curve is so sensitive to rounding that"
        cure = "Keep the step and the momentum further from their limits, or ask for earlier times."
        if not error <= 0.1:
            raise InputError(f"{cause} no digit of it holds in float64. {cure}")
        warnings.append(f"{cause} only {int(-math.log10(error))} digits hold. {cure}")
    if digits and digits > (held := min(CURVE_DIGITS, int(-math.log10(error)))):
        digits = held
        warnings.append(f"The data is held in float64, so a curve on it has only {held} digits.")
    return Prediction(found[0].values, found[-1].values, "volterra", tuple(warnings), digits, error)


def _estimated(setting: Setting, method: Method, times: Indices, progress: Progress) -> Estimate:
    """By the contour, and by slower means at the times where that fails."""
    far = FarCurves(setting, int(times.max()))
    values, errors = _by_contour(far, method, times)
    is_due = ~(errors <= TOLERANCE)
    due = times[is_due]
    # More precision cannot give back what rounding took from the spectrum itself.
    if due.max(initial=0) > NEAR and not setting.problem.is_rounded and can_square(setting, method, due, 10):
        tiny = float(np.finfo(float).tiny)
        values[is_due] = squared(setting, method, due, 10, progress, negligible=tiny).astype(float)
        values[values < tiny] = 0
        return Estimate(values, np.where(is_due, 1e-15, errors))
    lost = times[np.isnan(values)]
    if (too_far := lost[lost > MAX_STEPS]).size:
        if too_far.min() < far.start(method):
            raise InputError(
                f"At step {too_far.min():,} the modes still oscillate, and they can be followed for only "
                f"{MAX_STEPS:.0e} steps. Keep the step and the momentum further from their limits, or ask "
                "for earlier or much later times."
            )
        return Estimate(values, errors)  # Their errors are infinite.
    is_due &= times <= max(lost.max(initial=0), _AFFORDABLE)
    if is_due.any():
        stepped = ModeForecast(setting).predict(method, int(times[is_due].max()), "volterra", None, progress)
        values[is_due], errors[is_due] = stepped.risk[times[is_due]], stepped.error or TOLERANCE / 2
    return Estimate(values, errors)


def _by_contour(far: FarCurves, method: Method, times: Indices) -> Estimate:
    """Feedback may slow an oscillation, which no contour would show. So its first values are stepped too."""
    start, patience = far.start(method), 1
    while True:
        is_checked = start * patience <= min(_CHECKED, times.max())
        checks = np.arange(3 * is_checked) + (math.ceil(start * patience) if is_checked else 0)
        values, errors = far.estimate(method, np.r_[checks, times].astype(float), patience)
        if not is_checked or _agree(far.setting, method, checks, Estimate(values[:3], errors[:3])):
            return Estimate(values[len(checks) :], errors[len(checks) :])
        patience *= 4


def _agree(setting: Setting, method: Method, times: Indices, found: Estimate) -> bool:
    stepped = ModeForecast(setting).losses(method, int(times[-1]), "volterra", silent)[times]
    with np.errstate(all="ignore"):
        is_near = abs(found.values - stepped) <= (TOLERANCE + 10 * found.errors) * stepped + 1e-280
    return bool((is_near | (found.values == stepped)).all())
