"""A step is proved or refuted only if every usual reading of its notation agrees."""

from dataclasses import replace

from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.drafts.steps import Step
from sgdm.symbolic.judging.verdicts import judged


def judged_under_every_reading(claim: Claim) -> Step:
    step = judged(claim)
    if step.verdict not in ("proved", "refuted"):
        return step
    for ambiguity, other, _ in claim.other_readings:
        if other is not None and (step.verdict == "proved" or not ambiguity.is_opaque):
            second = judged(_with_lines_of(claim, other))
            if second.verdict == step.verdict:
                assumptions = tuple(dict.fromkeys([*step.assumptions, *second.assumptions]))
                step = replace(step, assumptions=assumptions, uses=tuple(sorted({*step.uses, *second.uses})))
                continue
        outcome = "holds" if step.verdict == "proved" else "fails"
        evidence = f"It {outcome} as it is shown, but it has another reading. {ambiguity.value}"
        return replace(claim.step, evidence=evidence, cause="unread", definitions=step.definitions)
    return step


def _with_lines_of(claim: Claim, other: Claim) -> Claim:
    """The other reading, with just those earlier lines that the claim may still use."""
    is_proved = {fact.steps: fact.is_proved for fact in claim.facts if fact.steps}
    facts = (
        replace(fact, is_proved=is_proved[fact.steps]) if fact.steps else fact
        for fact in other.facts
        if not fact.steps or fact.steps in is_proved
    )
    return replace(other, facts=tuple(facts))
