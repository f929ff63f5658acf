"""Which edits make a step follow exactly from what is known.

Any edit that weakens an inequality enough makes it follow, and says nothing. So an edit counts only if it
is tight: no other multiples of the same grounds give the step as it is written.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
from sympy import Basic

from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.judging.repairs.candidates import Candidate
from sgdm.symbolic.judging.repairs.cones import Cone, Span, direction
from sgdm.symbolic.judging.repairs.edits import Edit, edits
from sgdm.symbolic.judging.repairs.grounds import Ground, read_grounds
from sgdm.symbolic.judging.repairs.page import Page
from sgdm.symbolic.judging.repairs.samples import NO_VALUE, Setting, Values
from sgdm.symbolic.judging.repairs.settings import settings_for
from sgdm.symbolic.judging.repairs.standard import guessed_grounds, standard_grounds
from sgdm.symbolic.judging.rewriting.unfolding import Unfolding, floors_of

_MOST_PARTS = 250  # of a step


@dataclass(frozen=True)
class Sifted:
    """The ``candidates`` of a step, the likeliest first.

    ``uses`` is None unless the step follows as it is written, and then holds the steps that this needs.
    """

    uses: frozenset[int] | None = None
    candidates: tuple[Candidate, ...] = ()


class Trial:
    """A step in one setting."""

    def __init__(self, claim: Claim, setting: Setting) -> None:
        self.page = Page.of(claim, setting)
        self.written = self.excess(claim.statement)

    def excess(self, statement: Basic) -> Values:
        return direction(self.page.at.excess(statement))

    @cached_property
    def cone(self) -> Cone:
        grounds = read_grounds(self.page) + standard_grounds(self.page)
        return Cone(x for x in grounds if x.is_equation or not self.page.claim.statement.is_Equality)

    def guess(self) -> bool:
        """Add the grounds that the step itself suggests. Returns whether there are any."""
        guessed = list(guessed_grounds(self.page))
        if guessed:
            self.cone = Cone([*self.cone.grounds, *guessed])
        return bool(guessed)

    def support(self, statement: Basic) -> list[Ground] | None:
        excess = self.excess(statement)
        return self.cone.support(excess) if excess.any() else []

    def tight_support(self, edit: Edit, edited: Basic) -> list[Ground] | None:
        support = self.support(edited)
        if support is None:
            return None
        excess = self.excess(edited)
        can_turn = edit.kind == "relation" or (edit.kind == "sign" and all(x.name for x in support))
        if self.written in Span(support) and not (can_turn and np.allclose(excess, -self.written)):
            return None
        return self.cone.simplest(support, excess)


def sifted(claim: Claim) -> Sifted:
    statement = claim.statement
    if getattr(statement, "rel_op", "!=") == "!=" or _size(statement) > _MOST_PARTS:
        return Sifted()
    with np.errstate(all="ignore"), suppress(*NO_VALUE):
        return _Sieve(claim).result()
    return Sifted()


class _Sieve:
    def __init__(self, claim: Claim) -> None:
        settings = settings_for(claim)
        self.statement = claim.statement
        self.usual, self.wide = Trial(claim, settings.usual), Trial(claim, settings.wide)
        self.likely = [self.usual] if settings.edge is None else [self.usual, Trial(claim, settings.edge)]

    def result(self) -> Sifted:
        support = self.usual.support(self.statement)
        uses = None if support is None else frozenset[int]().union(*(ground.steps for ground in support))
        found = list(self._candidates())
        if uses is None and not any(candidate.is_evidence for candidate in found):
            guesses = [trial.guess() for trial in (*self.likely, self.wide)]
            if any(guesses):
                found += self._candidates()
        return Sifted(uses, tuple(sorted(found, key=Candidate.rank)))

    @cached_property
    def _edits(self) -> list[tuple[Edit, Basic]]:
        page = self.usual.page
        unfolded = Unfolding(page.claim.definitions).of(page.before, floors_of(self.statement))
        return [
            (edit, edit.sketched(self.statement)) for edit in edits(self.statement, [page.before, unfolded])
        ]

    def _candidates(self) -> Iterator[Candidate]:
        failing = next((x for x in (*self.likely, self.wide) if x.support(self.statement) is None), None)
        if failing is None:
            return
        for edit, sketch in self._edits:
            with suppress(*NO_VALUE):
                candidate = self._candidate(edit, sketch, failing)
                if candidate:
                    yield candidate

    def _candidate(self, edit: Edit, sketch: Basic, failing: Trial) -> Candidate | None:
        if any(trial.support(sketch) is None for trial in (*self.likely, failing)):
            return None
        edited = edit.applied(self.statement)
        if _is_trivial(edit, self.statement, edited):
            return None
        for trial in self.likely:
            support = trial.tight_support(edit, sketch)
            if support is not None and self._is_general(sketch, support):
                return Candidate.of(edit, edited, support, is_usually_true=failing is self.wide)
            if support is not None and trial is not self.usual and failing is not self.wide:
                return replace(Candidate.of(edit, edited, support, is_usually_true=False), is_at_edge=True)
        return None

    def _is_general(self, sketch: Basic, support: list[Ground]) -> bool:
        """What holds in one setting alone is a coincidence of its numbers."""
        names = {ground.name for ground in support}
        span = Span([ground for ground in self.wide.cone.grounds if ground.name in names])
        return self.wide.excess(sketch) in span


def _size(term: Basic) -> int:
    return sum(1 for _ in sympy.preorder_traversal(term))


def _is_trivial(edit: Edit, statement: Basic, edited: Basic) -> bool:
    """It makes both sides the same, or adds a term only to cancel one."""
    return bool(edited.lhs == edited.rhs) or (edit.kind == "lost term" and _size(edited) <= _size(statement))
