"""Curves and limits on real rows, by the model that is asked for or trusted."""

from dataclasses import dataclass

import numpy as np

from sgdm.numeric.arithmetic.numbers import Floats
from sgdm.numeric.course import Course, varies
from sgdm.numeric.curves.forecast import CURVE_DIGITS, ModeForecast
from sgdm.numeric.data import feedback, stability
from sgdm.numeric.data.closure import closure_curves
from sgdm.numeric.data.models import DEFAULT_WORK, Diagnostics, require_within_reach
from sgdm.numeric.data.moments import exact_curves
from sgdm.numeric.data.rates import RowRates
from sgdm.numeric.data.rows import Rows, basis_of, gauge_of, start_of
from sgdm.numeric.data.volterra import beyond_modes, lies_in_modes, mode_curves
from sgdm.numeric.model import Prediction, Setting, Stability
from sgdm.numeric.progress import Progress, silent
from sgdm.numeric.rate_model import RateModel
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.optimisers.rules import Method


@dataclass(frozen=True)
class RowForecast:
    data: Rows
    setting: Setting

    def predict(
        self, method: Method, steps: int, model: str | None, digits: int | None, progress: Progress
    ) -> Prediction:
        require_within_reach(model or "volterra", basis_of(self.data), steps)
        diagnostics = Diagnostics(self.data, self.setting, method, steps, progress)
        model = model or diagnostics.cheapest_trusted()
        warnings = diagnostics.warnings(model)
        if digits and digits > CURVE_DIGITS:
            digits = CURVE_DIGITS
            warnings += (f"The data is held in float64, so a curve on it has only {CURVE_DIGITS} digits.",)
        return Prediction(*self._curves(method, steps, model, progress), model, warnings, digits)

    def losses(self, method: Method, steps: int, model: str, progress: Progress = silent) -> Floats:
        return self._curves(method, steps, model, progress)[1]

    def trusted_model(self, method: Method, steps: int) -> str:
        # Under a schedule the finest affordable model is chosen, and a search takes hundreds of curves.
        work = DEFAULT_WORK / (300 if varies(self.setting, method) else 1)
        return Diagnostics(self.data, self.setting, method, steps).cheapest_trusted(work)

    def doubts(self, method: Method, steps: int, model: str) -> tuple[str, ...]:
        return Diagnostics(self.data, self.setting, method, steps).warnings(model)

    def is_modal(self, model: str) -> bool:
        return model == "volterra" and lies_in_modes(self.data, self.setting)

    def step_limit(self, method: Method) -> float:
        limit = stability.true_step_limit(self.data, method, self.setting.zeta)
        return ModeForecast(self.setting).step_limit(method) if limit is None else limit

    def rate_model(self, progress: Progress = silent) -> RateModel:
        if not self.setting.has_row_noise:
            return ModeForecast(self.setting).rate_model()
        if not feedback.is_affordable(basis_of(self.data)):
            raise InputError(
                f"The data is too large for its true rate to be computed. {feedback.SIZE_LIMITS} Use fewer "
                "rows or features, or ask about a run of given length (--steps)."
            )
        return RowRates(self.data, self.setting, progress)

    def true_stability(self, method: Method, progress: Progress = silent) -> Stability:
        setting = self.setting
        return stability.true_stability(
            self.data,
            method,
            setting.zeta,
            progress,
            signal=float(setting.signal),
            noise=float(setting.noise),
            risk=setting.risk_name,
            at=setting.at,
        )

    def _curves(self, method: Method, steps: int, model: str, progress: Progress) -> tuple[Floats, Floats]:
        """The training loss at x, and what is measured."""
        data, basis, setting = self.data, basis_of(self.data, progress), self.setting
        require_within_reach(model, basis, steps)
        if model == "volterra":
            loss, risk = mode_curves(setting, method, steps, progress)
            return loss, risk + beyond_modes(data, setting, method, steps, progress)
        start = start_of(data, float(setting.signal), float(setting.noise), progress)
        gauge, course = gauge_of(data, setting.risk_name, start.floor), Course(setting, method, steps)
        solve = closure_curves if model == "closure" else exact_curves
        loss, risk = solve(data.spectrum.values, basis, start, gauge, course, progress)
        if setting.at and np.isinf(loss[-1]):  # The variable's own overflow says nothing of x.
            at_x = RowForecast(data, setting.of_loss)
            loss = at_x.losses(method, steps, model, progress)
        return loss, risk
