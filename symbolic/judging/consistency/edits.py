"""Whether two outlines differ by one small edit, and by which."""

from functools import lru_cache
from typing import Literal, NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul

from sgdm.symbolic.drafts.terms import Inner, Norm, Sub

EditKind = Literal["sign", "number", "power", "factor", "index", "term"]


class Edit(NamedTuple):
    """``old`` and ``new`` are the smallest parts that differ."""

    kind: EditKind
    old: Basic
    new: Basic


@lru_cache(maxsize=200_000)
def edit_between(old: Basic, new: Basic) -> Edit | None:
    """None if the two are equal, or further apart than one edit."""
    if old == new or not (isinstance(old, Expr) and isinstance(new, Expr)):
        return None
    if old.is_Add or new.is_Add:
        return _of_sums(old, new)
    (old_number, old_powers), (new_number, new_powers) = _factors(old), _factors(new)
    if old_powers == new_powers:
        return Edit("sign" if old_number == -new_number else "number", old, new)
    if old_number != new_number:
        return None
    bases = [base for base in old_powers | new_powers if old_powers.get(base) != new_powers.get(base)]
    if len(bases) == 1:
        return _of_exponents(old, new, old_powers.get(bases[0]), new_powers.get(bases[0]))
    if len(bases) == 2 and bases[0] not in new_powers and bases[1] not in old_powers:
        return _of_bases(*bases) if old_powers[bases[0]] == new_powers[bases[1]] else None
    return None


@lru_cache(maxsize=50_000)
def _factors(term: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    number, rest = term.as_coeff_Mul()
    return number, dict(factor.as_base_exp() for factor in Mul.make_args(rest) if factor != 1)


def _unshared(old: tuple[Basic, ...], new: tuple[Basic, ...]) -> tuple[list[Basic], list[Basic]]:
    return [part for part in old if part not in new], [part for part in new if part not in old]


def _of_sums(old: Expr, new: Expr) -> Edit | None:
    gone, fresh = _unshared(Add.make_args(old), Add.make_args(new))
    if len(gone) == len(fresh) == 1:
        return edit_between(gone[0], fresh[0])
    if len(gone) + len(fresh) == 1:
        return Edit("term", old, new)
    return None


def _of_exponents(old: Expr, new: Expr, before: Expr | None, after: Expr | None) -> Edit | None:
    if before is None or after is None:
        return Edit("factor", old, new)
    if before.is_Number and after.is_Number:
        return Edit("power", old, new) if before * after > 0 else None
    return Edit("index", old, new) if (before - after).is_Integer else None


def _of_bases(old: Expr, new: Expr) -> Edit | None:
    if old.is_Add or new.is_Add:
        return edit_between(old, new)
    if isinstance(old, Sub) and isinstance(new, Sub) and old.args[0] == new.args[0]:
        shifts = [a - b for a, b in zip(old.args[1:], new.args[1:], strict=False) if a != b]
        if len(shifts) == 1 and shifts[0].is_Integer:
            return Edit("index", old, new)
    if isinstance(old, Sub) or old.func != new.func or len(old.args) != len(new.args):
        return None
    if isinstance(old, Inner | sympy.Min | sympy.Max):
        gone, fresh = _unshared(old.args, new.args)
        pairs = list(zip(gone, fresh, strict=False))
    else:
        pairs = [(a, b) for a, b in zip(old.args, new.args, strict=True) if a != b]
    if len(pairs) != 1:
        return None
    before, after = pairs[0]
    is_even = isinstance(old, Norm | sympy.Abs)
    return edit_between(before, after) or (edit_between(before, -after) if is_even else None)
