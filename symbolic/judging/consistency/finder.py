"""All the objections to a draft's lines, and which line each is held against."""

from collections.abc import Iterable
from contextlib import suppress

from sympy import Basic

from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.drafts.steps import Step
from sgdm.symbolic.drafts.terms import relation
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.judging.consistency import carried, form, offsets, restatements, units
from sgdm.symbolic.judging.consistency.lines import Dispute, Objection, lines_of
from sgdm.symbolic.judging.consistency.outlines import outline
from sgdm.symbolic.judging.findings import Examiner, Finding

# Lines are compared in pairs, so a very long draft is taken this many steps at a time.
_STRETCH = 250


def findings(_: Examiner, claims: dict[int, Claim], steps: dict[int, Step]) -> dict[int, Finding]:
    """The strongest objection to each undecided step. Nothing here is slow enough to need the workers."""
    found, numbers = {}, sorted(claims)
    for start in range(0, len(numbers), _STRETCH):
        objections = _objections({n: claims[n] for n in numbers[start : start + _STRETCH]}, steps)
        for line, evidence, weight in sorted(objections, key=lambda objection: objection.weight):
            if steps[line.number].verdict != "refuted":
                found[line.number] = Finding(evidence, weight)
    return found


def _objections(claims: dict[int, Claim], steps: dict[int, Step]) -> list[Objection]:
    # A step that follows from an earlier line is no worse than that line.
    doubted = {n for n, step in steps.items() if step.verdict != "proved" and step.cause != "earlier line"}
    lines = lines_of(claims)
    near, far = carried.pairs_of(lines)
    objections = [
        *carried.lost_terms(near),
        *units.wrong_units(lines, _given(claims.values()), doubted),
        *offsets.unbalanced(lines),
        *form.escaped_indices(lines),
    ]
    objections = [objection for objection in objections if objection.line.number in doubted]
    disputes = [
        *carried.changed_terms(lines, near, far),
        *restatements.variants(lines),
        *form.reversed_inequalities(near + far),
    ]
    # The clearest disputes are settled first, since one slip may set a line against several others.
    for dispute in sorted(disputes, key=lambda dispute: -abs(dispute.lead)):
        blamed = {objection.line.number for objection in objections}
        if objection := _settled(dispute, doubted, blamed):
            objections.append(objection)
    return objections


def _given(claims: Iterable[Claim]) -> list[Basic]:
    """The draft's definitions and hypotheses, in outline."""
    statements: dict[Basic, None] = {}
    for claim in claims:
        statements |= {fact.statement: None for fact in claim.facts if fact.role == "hypothesis"}
        statements |= {relation(d.head, "=", d.value): None for d in claim.definitions if d.value is not None}
    outlines = []
    for statement in statements:
        with suppress(InputError):
            outlines.append(outline(statement))
    return outlines


def _settled(dispute: Dispute, doubted: set[int], blamed: set[int]) -> Objection | None:
    """The objection to the line that more likely holds the slip, or None if there need be no slip."""
    earlier, later = sorted(dispute[:2], key=lambda objection: objection.line.number)
    if later.line.above is earlier.line and later.line.number not in doubted:
        return None  # The step from one to the other is right.
    if dispute.lead:
        ranked = dispute[:2] if dispute.lead > 0 else dispute[1::-1]
    else:
        ranked = (earlier, later) if earlier.line.number in doubted else (later, earlier)
    chosen = next((objection for objection in ranked if objection.line.number in blamed), ranked[0])
    return chosen if chosen.line.number in doubted else None
