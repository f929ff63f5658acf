"""The rate model of a problem whose modes and batch noise say everything."""

from dataclasses import dataclass

from sgdm.numeric.arithmetic.numbers import Floats, Mask
from sgdm.numeric.dynamics import Dynamics
from sgdm.numeric.model import Setting
from sgdm.numeric.rate_model import GridRates
from sgdm.numeric.rates.grid import grid_rates
from sgdm.numeric.rates.slow_terms import as_measured
from sgdm.numeric.rates.step_limit import converges


@dataclass(frozen=True)
class ModeRates:
    setting: Setting
    is_estimate = False
    tolerance = 1e-11

    def rates(self, settings: Dynamics[Floats]) -> GridRates:
        averager = self.setting.spectrum.thinned_averager()
        return as_measured(grid_rates(averager, settings, self.setting.batching), settings, self.setting)

    exact_rates = rates

    def converges(self, settings: Dynamics[Floats]) -> Mask:
        return converges(self.setting.spectrum.thinned_averager(), settings, self.setting.batching)

    def refine(self, setting: Dynamics[Floats]) -> bool:
        return False
