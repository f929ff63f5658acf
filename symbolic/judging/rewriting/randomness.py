"""Which names an expectation averages over."""

from collections.abc import Iterator

import sympy
from sympy import Basic, Expr

from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.drafts.terms import INDEX_LETTERS, Call, Expectation, Given, Sub, leaves, stem
from sgdm.symbolic.printing import plain


class Randomness:
    """A name is taken to be fixed only if the draft has it outside every expectation, or conditions on it."""

    def __init__(self, claim: Claim, goal: Basic, unfolded: Basic) -> None:
        step, stated = (
            sympy.Tuple(goal, unfolded),
            [fact.statement for fact in claim.facts if fact.role != "remark"],
        )
        every = sympy.Tuple(step, *stated).atoms(Expectation)
        labels = {stem(label) for mean in every for label in mean.args[1:]} - INDEX_LETTERS
        alone = {stem(mean.args[0]) for mean in every if not isinstance(mean.args[0], Call)}
        self._random = (claim.named("random") | labels | alone) - {""}
        self._outside = set(_outside(sympy.Tuple(step, *(x for x in stated if not x.has(Call, Sub)))))
        self._inside = set(leaves(sympy.Tuple(*step.atoms(Expectation))))
        self._fixed: set[Expr] = set()
        self._declared_fixed = claim.named("fixed")
        # Something must vary: E[X²] = X² is a slip, and no news that X is fixed.
        for mean in unfolded.atoms(Expectation):
            if not mean.args[1:] and (inside := set(leaves(mean))) <= self._outside:
                self._outside -= inside

    def is_random(self, leaf: Expr, expectation: Basic) -> bool:
        """Of a call: whether the function itself is, as f_i may be."""
        if Given(leaf) in expectation.args[1:] or plain.text(leaf) in self._declared_fixed:
            return False
        if isinstance(leaf, Call):
            return stem(leaf) in self._random or (not leaf.args[0].is_Symbol and leaf not in self._outside)
        if stem(leaf) in self._random or leaf not in self._outside:
            return True
        self._fixed.add(leaf)
        return False

    def in_words(self) -> list[str]:
        """What was taken to be fixed, where that mattered."""
        fixed = sorted(map(plain.text, self._inside & self._fixed))
        return [f"E takes {', '.join(fixed)} as fixed"] if fixed else []


def _outside(term: Basic) -> Iterator[Expr]:
    if stem(term):
        yield term
    for part in () if isinstance(term, Sub | Expectation) else term.args:
        yield from _outside(part)
