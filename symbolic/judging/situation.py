"""A claim made ready for proofs and counterexamples: its definitions written out, its hypotheses gathered."""

import sympy
from sympy import Basic

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.facts import Claim, Fact, instances, text_of
from sgdm.symbolic.judging.numbers.means import at_the_edges
from sgdm.symbolic.judging.numbers.scalars import Numbers, abstracted, linked
from sgdm.symbolic.judging.rewriting import sums
from sgdm.symbolic.judging.rewriting.calculus import Calculus
from sgdm.symbolic.judging.rewriting.normal_form import Algebra
from sgdm.symbolic.judging.rewriting.polynomials import is_on_numbers
from sgdm.symbolic.judging.rewriting.randomness import Randomness
from sgdm.symbolic.judging.rewriting.unfolding import Unfolding, floors_of
from sgdm.symbolic.printing import plain
from sgdm.symbolic.symbols import Mean, s


class Situation:
    """``goal`` has its abbreviations written out, and ``unfolded`` its recurrences too.

    ``hypotheses`` are those on numbers alone, and ``shown`` says in words what the step assumes.
    """

    def __init__(self, claim: Claim) -> None:
        self.claim, self.unfolding = claim, Unfolding(claim.definitions)
        self.steps_used = frozenset[int]()
        self.goal = self.unfolding.of(claim.statement)
        self.unfolded = self.unfolding.of(claim.statement, floors_of(claim.statement))
        self.definitions = {plain.text(d.head): plain.text(d.value) for d in self.unfolding.used}
        needed = [*sums.presumed(self.goal), *self.unfolding.guards]
        self.domain = list(map(self.unfolding.of, claim.domain))
        stated = self._stated()
        own = [x for x, fact in stated.items() if fact.role == "hypothesis" and not fact.text]
        self.hypotheses = self._bearing([*stated, *self.domain], own)
        self.shown = [fact.text for x, fact in stated.items() if x in self.hypotheses]
        self.shown += claim.step.assumptions
        if edges := at_the_edges([x for x, fact in stated.items() if fact.role == "hypothesis"], self.goal):
            self._presume("the assumptions on s hold for s_min and s_max", edges)
        for statement in needed:
            if not Numbers(self.hypotheses).holds(statement):
                self._presume(text_of(statement), [statement])
        unread = frozenset().union(
            *(said.names for said in claim.unread if not said.is_claim and said.can_equate)
        )
        self.calculus = Calculus(Numbers([*self.hypotheses, *stated]), unread)
        self.goal = self.calculus.evaluated(self.goal)
        for words, statements in self.calculus.presumed.items():
            self._presume(words, statements)
        # A fact may bring in a parameter that the goal does not have, such as the L of "L-smooth".
        self.numbers = Numbers(list(dict.fromkeys([*self.hypotheses, *stated])))
        self._words = {statement: fact.text for statement, fact in stated.items()}
        self.randomness = Randomness(claim, self.goal, self.unfolded)
        self.algebra = Algebra(
            claim.named("symmetric") | claim.named("semidefinite"), self.randomness.is_random
        )

    def note(self, used: tuple[Fact, ...]) -> None:
        """Show the facts that a proof used, with the hypotheses on their parameters."""
        near = linked(
            abstracted(sympy.Tuple(*(fact.statement for fact in used))), map(abstracted, self._words)
        )
        self.shown += [words for statement, words in self._words.items() if abstracted(statement) in near]
        self.shown += [fact.text for fact in used]
        self.steps_used = self.steps_used.union(*(fact.steps for fact in used))

    def _stated(self) -> dict[Basic, Fact]:
        scope, found = sympy.Tuple(self.goal, self.unfolded), dict[Basic, Fact]()
        for fact in self.claim.facts:
            if fact.role in ("convention", "hypothesis") and not fact.provided:
                for statement in (
                    self.unfolding.of(instance.statement) for instance in instances(fact, scope)
                ):
                    if is_on_numbers(statement):
                        found.setdefault(statement, fact)
        return found

    def _bearing(self, hypotheses: list[Basic], always: list[Basic]) -> list[Basic]:
        """The user's own hypotheses always count, so that a contradiction among them shows."""
        is_about_modes = self.goal.has(Mean) or terms.stems(self.goal) & {"s_min", "s_max"}
        scope = [
            self.goal,
            self.unfolded,
            *self.domain,
            *always,
            *terms.indices(self.goal),
            *[s] * bool(is_about_modes),
        ]
        scope += [
            leaf for leaf in terms.leaves(sympy.Tuple(self.goal, self.unfolded)) if terms.is_scalar(leaf)
        ]
        near = linked(abstracted(sympy.Tuple(*scope)), map(abstracted, hypotheses))
        return [hypothesis for hypothesis in hypotheses if abstracted(hypothesis) in near]

    def _presume(self, words: str, statements: list[Basic]) -> None:
        self.hypotheses += statements
        self.shown.append(words)
