"""Factoring rational functions with FLINT, which takes milliseconds where SymPy takes seconds."""

from functools import reduce

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from sympy import Expr

Fraction = tuple[fmpq_mpoly, fmpq_mpoly]


def factor_list(value: Expr) -> tuple[Expr, list[tuple[Expr, int]]]:
    """A number, and irreducible polynomials with their powers. Roots and functions count as variables."""
    variables = sorted(_variables(value), key=sympy.default_sort_key)
    context = fmpq_mpoly_ctx.get(("x", max(len(variables), 1)), "lex")
    generators, one = dict(zip(variables, context.gens(), strict=False)), context.constant(1)

    def fraction(part: Expr) -> Fraction:
        if part in generators or part.is_Rational:
            return generators[part] if part in generators else one * fmpq(part.p, part.q), one
        if part.is_Pow:
            top, bottom = fraction(part.base)[:: 1 if part.exp > 0 else -1]
            return top ** abs(int(part.exp)), bottom ** abs(int(part.exp))
        return reduce(_sum if part.is_Add else _product, map(fraction, part.args))

    def expression(polynomial: fmpq_mpoly) -> Expr:
        monomials = (map(pow, variables, map(int, powers)) for powers in polynomial.monoms())
        return sympy.Add(
            *(sympy.Mul(_number(c), *m) for c, m in zip(polynomial.coeffs(), monomials, strict=True))
        )

    try:
        (above, upper), (below, lower) = (part.factor() for part in _lowest(*fraction(value)))
        constant = above / below
    except ZeroDivisionError:
        return sympy.nan, []
    factors = [(expression(f), sign * int(k)) for sign, side in ((1, upper), (-1, lower)) for f, k in side]
    return _number(constant), factors


def factored(value: Expr) -> Expr:
    """The product of ``factor_list``."""
    constant, factors = factor_list(value)
    return sympy.Mul(constant, *(base**power for base, power in factors))


def _variables(value: Expr) -> set[Expr]:
    if value.is_Add or value.is_Mul or (value.is_Pow and value.exp.is_Integer):
        return set().union(*map(_variables, value.args))
    return set() if value.is_Rational else {value}


def _sum(left: Fraction, right: Fraction) -> Fraction:
    return _lowest(left[0] * right[1] + right[0] * left[1], left[1] * right[1])


def _product(left: Fraction, right: Fraction) -> Fraction:
    return left[0] * right[0], left[1] * right[1]


def _lowest(top: fmpq_mpoly, bottom: fmpq_mpoly) -> Fraction:
    common = top.gcd(bottom)
    return top / common, bottom / common


def _number(value: fmpq) -> Expr:
    return sympy.Rational(int(value.p), int(value.q))
