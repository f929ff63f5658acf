"""The findings against steps that one edit would make right."""

from dataclasses import replace

from sgdm.symbolic.drafts.facts import Claim
from sgdm.symbolic.drafts.steps import Step
from sgdm.symbolic.judging.findings import Examiner, Finding
from sgdm.symbolic.judging.instances.audit import audited
from sgdm.symbolic.judging.repairs.candidates import Candidate
from sgdm.symbolic.judging.repairs.grounds import Doubt
from sgdm.symbolic.judging.repairs.sieve import Sifted, sifted
from sgdm.symbolic.judging.verdicts import proof
from sgdm.symbolic.printing import plain

_PROVED_WEIGHT = 0.9
_WEIGHTS = {Doubt.READ: 0.8, Doubt.STANDARD: 0.7, Doubt.GUESSED: 0.5}


def findings(examination: Examiner, claims: dict[int, Claim], steps: dict[int, Step]) -> dict[int, Finding]:
    """The findings against undecided steps, and the repairs of refuted ones."""
    calls: dict[int, tuple[object, ...]] = {
        number: (claim,) for number, claim in claims.items() if _is_open(claim, steps[number])
    }
    answers = examination.answers("Looking for repairs", sifted, calls)
    best = {}
    for number, answer in answers.items():
        candidates = answer.candidates if isinstance(answer, Sifted) else ()
        usable = [x for x in candidates if x.is_evidence or steps[number].verdict == "refuted"]
        if usable:
            best[number] = usable[0]
    calls = {
        number: (replace(claims[number], statement=candidate.edited),)
        for number, candidate in best.items()
        if candidate.doubt != Doubt.GUESSED
    }
    proofs = examination.answers("Proving repairs", _proof, calls)
    found = {}
    for number, candidate in best.items():
        proved = proofs.get(number)
        if isinstance(proved, Step):
            further = [text for text in proved.assumptions if text not in steps[number].assumptions]
            given = f", given {' and '.join(further)}" if further else ""
            evidence = f"{candidate.edit.in_words()}, the step is proved{given}."
            found[number] = Finding(evidence, _PROVED_WEIGHT, plain.text(candidate.edited))
        elif not candidate.needs_proof:
            evidence = f"{candidate.edit.in_words()}, the step would follow exactly{_from(candidate)}."
            found[number] = Finding(evidence, _WEIGHTS[candidate.doubt])
    return found


def _proof(claim: Claim) -> Step | None:
    step = proof(claim)
    return step if step and not audited(claim, step).failure else None


def _is_open(claim: Claim, step: Step) -> bool:
    is_provable = step.verdict == "proved" or step.holds_by_convention
    return not is_provable and step.cause not in ("notation", "earlier line") and not claim.reservation


def _from(candidate: Candidate) -> str:
    return f" from {' and '.join(candidate.grounds)}" if candidate.grounds else ""
