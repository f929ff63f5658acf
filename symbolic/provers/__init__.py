"""Machine judgement of a statement under hypotheses.

    judge(sympy.Le(Delta**t, 1), [Delta >= 0, Delta < 1, natural(t)]).verdict    # "proved"

A statement is a SymPy relation, an equation between matrices, or a Boolean combination of relations.
Symbols are real. Roots and powers take their principal value, so a side may be complex: an equation
compares complex values, and an inequality is defined only where both sides are real.

``proved`` means true wherever the hypotheses hold and both sides are defined, and that there is such a
point. ``refuted`` comes with an exact counterexample. Anything else is ``undecided``, with the reason.
For many statements share one `Prover`, which starts its process only once.
"""

from sgdm.symbolic.provers.isolation import Prover, judge
from sgdm.symbolic.provers.judgement import Judgement, Verdict
from sgdm.symbolic.provers.problem import natural

__all__ = ["Judgement", "Prover", "Verdict", "judge", "natural"]
