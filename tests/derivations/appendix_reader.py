"""Evaluates the formulas that an appendix displays."""

from functools import cache

import numpy as np
import sympy

from sgdm.derivations.appendix.manuscript import Display, Proof, Result
from sgdm.derivations.appendix.outline import written
from sgdm.derivations.appendix.responses import lag_equations
from sgdm.symbolic.symbols import z
from sgdm.symbolic.theory.entries import written_out

STEPS = 12


@cache
def page_of(rule, law):
    return written(rule, law, lambda step: True)


def coefficients(function):
    """Those of a power series up to STEPS, by Cauchy's formula."""
    values = [function(at) for at in 0.6 * np.exp(2j * np.pi * np.arange(64) / 64)]
    return (np.fft.fft(values, axis=0).real[: STEPS + 1].T / 64 / 0.6 ** np.arange(STEPS + 1)).T


def displays(blocks):
    found = {}
    for block in blocks:
        if isinstance(block, Display):
            found[block.label] = block.lines
        elif isinstance(block, Result | Proof):
            found |= displays(block.statement if isinstance(block, Result) else block.body)
    return found


class Reader:
    """Does with the displayed formulas what the theorems say, on the modes ``values["s"]``.

    ``start`` holds the p_j(0), and ``floor`` is the least loss.
    """

    def __init__(self, rule, law, values, start, floor):
        self.page = page_of(rule, law)
        self.shown, self.compiled = displays(self.page.blocks), cache(self._compiled)
        self.values, self.spectrum, self.start, self.floor = values, values["s"], start, floor
        self.tau = 0 if law == "paper" else self.of("tau")

    def of(self, formula, **more):
        names, function = self.compiled(sympy.Symbol(formula) if isinstance(formula, str) else formula)
        return function(*((self.values | more)[name.name] for name in names)) + 0 * self.spectrum

    def _compiled(self, formula):
        formula = written_out(formula, self.page.definitions)
        names = sorted(formula.free_symbols, key=str)
        return names, sympy.lambdify(names, formula, "numpy", docstring_limit=0)

    def squares(self, name, at):
        top = sympy.Poly(self.page.definitions[sympy.Symbol(name)], z).all_coeffs()[::-1]
        c = [1, *(line.left for line in self.shown["coefficients"])]
        h = [*top, *[sympy.S.Zero] * (len(c) - 1 - len(top))]
        if isinstance(closed := self.shown["squares"][0].right, str):
            matrix, right = (
                np.moveaxis([[self.of(x, z=at) for x in row] for row in side.tolist()], 2, 0)
                for side in lag_equations(c, h)
            )
            return np.linalg.solve(matrix, right)[:, 0, 0]
        return self.of(closed, z=at, **{f"h_{i}": self.of(x) for i, x in enumerate(h)})

    def gain(self, at):
        return self.of("alpha") * self.spectrum**2 * at * self.squares("N", at)

    def kernel(self, at):
        return np.sum(self.gain(at) / (1 - self.tau * self.gain(at)))

    def bias(self):
        return self.of("theta_j") if "ridge" in self.shown else 0

    def transient(self, at):
        """W_j."""
        theta = self.bias()
        linear = 2 * theta * (1 - theta) * self.of("C", z=at) / self.of("chi_j", z=at)
        return theta**2 / (1 - at) + linear + (1 - theta) ** 2 * self.squares("C", at)

    def forcing(self, at):
        shares = self.start * self.transient(at) / (1 - self.tau * self.gain(at))
        return self.floor / (1 - at) + np.sum(shares) / 2

    def losses(self):
        return coefficients(lambda at: self.forcing(at) / (1 - self.kernel(at)))

    def matrix(self, label, line=0):
        """A displayed matrix, for each mode."""
        shown = self.shown[label][line].right
        rows = shown.tolist() if shown.is_Matrix else [[shown]]
        return np.moveaxis([[self.of(x) for x in row] for row in rows], 2, 0)

    def limit(self):
        left = np.sum(self.start * self.bias() ** 2 / (1 - self.tau * self.gain(1))) / 2
        return (self.floor + left) / (1 - self.kernel(1))

    def margins(self):
        lines = self.shown["margins"]
        if lines[0].sign == ">":
            return np.array([self.of(line.left) for line in lines])
        hurwitz = self.matrix("margins")
        order = hurwitz.shape[1]
        minors = [np.linalg.det(hurwitz[:, :size, :size]) for size in range(1, order + 1)]
        return np.array([self.of(f"omega_{order}_j"), *minors])
