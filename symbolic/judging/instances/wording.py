"""An instance in words."""

from sgdm.symbolic.drafts.terms import stems
from sgdm.symbolic.judging.instances.arithmetic import shown
from sgdm.symbolic.judging.instances.instance import Instance

_MOST_VALUES = 12


def point_in_words(instance: Instance) -> str:
    """The free values that the claim depends on, and its functions."""
    problem = instance.problem
    statement = problem.claim.statement
    names = problem.reached(statement) | {symbol.name for symbol in statement.free_symbols}
    if stems(statement) & {"s_min", "s_max"}:
        names |= {"s"}
    values = sorted(f"{key} = {shown(x)}" for key, x in instance.free.items() if key.symbol.name in names)
    parts = values[:_MOST_VALUES]
    parts += [f"{name} {f.in_words(shown)}" for name, f in instance.functions.items() if name in names]
    if random := sorted(instance.random_drawn & names):
        parts.append(f"two outcomes for {' and '.join(random)}")
    return ", ".join(parts) or "its own numbers"
