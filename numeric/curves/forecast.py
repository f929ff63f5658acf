"""The one place where an engine is chosen: the problem's own finer models, balls, or floats."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sgdm.numeric.arithmetic.numbers import Floats
from sgdm.numeric.course import varies
from sgdm.numeric.curves.moments import float_moments, stepping_error
from sgdm.numeric.model import Forecast, Prediction, Setting
from sgdm.numeric.progress import Progress, silent
from sgdm.numeric.rate_model import RateModel
from sgdm.numeric.rates.on_modes import ModeRates
from sgdm.numeric.rates.step_limit import step_limit
from sgdm.symbolic.errors import InputError, suggestion
from sgdm.symbolic.optimisers.rules import Method

MODELS = ("volterra", "closure", "exact")
MAX_STEPS = 10**8
# A float64 curve is within 1e-9.
CURVE_DIGITS = 8


def forecast_of(setting: Setting) -> Forecast:
    return setting.problem.forecast(setting) or ModeForecast(setting)


def require_known(model: str) -> None:
    if model not in MODELS:
        raise InputError(
            f"The model is one of {', '.join(MODELS)}, not {model!r}." + suggestion(model, MODELS)
        )


@dataclass(frozen=True)
class ModeForecast:
    """What the modes alone say. The Volterra equation's solvers are the faster, but slow to import."""

    setting: Setting

    def predict(
        self, method: Method, steps: int, model: str | None, digits: int | None, progress: Progress
    ) -> Prediction:
        if digits:
            from sgdm.numeric.curves.balls import ball_curves

            loss, risk = ball_curves(self.setting, method, steps, digits, progress)
            return Prediction(loss, risk, "volterra", digits=digits)
        from sgdm.numeric.curves.volterra import FaintRootError, float_curve, obeys_volterra

        if obeys_volterra(self.setting, method):
            with suppress(FaintRootError):
                loss = float_curve(self.setting, method, steps, progress).loss
                return Prediction(loss, loss, "volterra")
            return self._despite_faint_root(method, steps, None, progress)
        curves, error = float_moments(self.setting, method, steps, progress)
        found = Prediction(*curves, "volterra", error=error + stepping_error(self.setting, method, steps))
        return found if error <= 1e-9 else self._despite_faint_root(method, steps, found, progress)

    def _despite_faint_root(
        self, method: Method, steps: int, rough: Prediction | None, progress: Progress
    ) -> Prediction:
        """Balls, rounded; or past their limits the ``rough`` curves, with the digits that hold."""
        with suppress(InputError):
            if not varies(self.setting, method):
                balls = self.predict(method, steps, None, CURVE_DIGITS, progress)
                curves = np.array([balls.loss, balls.risk], float)
                loss, risk = np.where(curves < np.finfo(float).tiny, 0, curves)
                return Prediction(loss, risk, "volterra")
        cause = "The curve falls to a root of the rule that is hardly excited, so"
        cure = "Ask for fewer steps, or drop the terms of the rule that are tiny or nearly cancel."
        if rough is None or not (error := rough.error or 0) < 0.1:
            raise InputError(f"{cause} float64 cannot follow it. {cure}")
        return replace(rough, warnings=(f"{cause} only {int(-math.log10(error))} digits hold. {cure}",))

    def losses(self, method: Method, steps: int, model: str, progress: Progress = silent) -> Floats:
        return self.predict(method, steps, model, None, progress).risk

    def is_modal(self, model: str) -> bool:
        return True

    def trusted_model(self, method: Method, steps: int) -> str:
        return "volterra"

    def doubts(self, method: Method, steps: int, model: str) -> tuple[str, ...]:
        return ()

    def step_limit(self, method: Method) -> float:
        return step_limit(self.setting, method)

    def rate_model(self, progress: Progress = silent) -> RateModel:
        return ModeRates(self.setting)

    def true_stability(self, method: Method, progress: Progress = silent) -> None:
        return None
