"""A checked draft as text: refuted steps, undecided ones by cause, proved ones, and then the reading."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from sgdm.output.certificate_report import described, overview
from sgdm.symbolic.drafts.chains import Place
from sgdm.symbolic.drafts.steps import Cause, Premise, Step

# Up to this many steps, each is shown in full.
_FEW = 12
_WIDTH = 110
_CAUSES: dict[Cause | None, str] = {
    "condition": "they hold on a condition that the draft does not state",
    "earlier line": "they follow from an earlier line that is not proved",
    "unread": "they may rest on something that was not read",
    "not claimed": "the draft may not claim them as they stand",
    "no proof": "neither a proof nor a counterexample was found",
    "time": "the time ran out",
    "notation": "their notation was not read",
    None: "for other reasons",
}

Numbered = list[tuple[int, Step]]


def report(
    assumptions: Sequence[str], steps: Sequence[Step], reading: Sequence[Premise], main: str | None
) -> str:
    numbered, is_short = list(enumerate(steps, start=1)), len(steps) <= _FEW
    has_files = bool(({step.file for step in steps} | {premise.file for premise in reading}) - {main})
    refuted, proved = ([pair for pair in numbered if pair[1].verdict == v] for v in ("refuted", "proved"))
    lines = [f"Assuming {', '.join(assumptions)}.", ""] if assumptions else []
    lines += _in_full(refuted, has_files)
    lines += _in_full([pair for pair in numbered if pair[1].verdict == "suspect"], has_files)
    for cause, words in _CAUSES.items():
        if group := [pair for pair in numbered if pair[1].verdict == "undecided" and pair[1].cause == cause]:
            lines += _in_full(group, has_files) if is_short else _in_brief(group, words, has_files)
    if is_short:
        lines += _in_full(proved, has_files)
    elif proved:
        places = ", ".join(dict.fromkeys(_mark(step, has_files) for _, step in proved))
        lines += [fill(f"Proved, on lines {places}.", _WIDTH), ""]
    if reading:
        shown = (entry for entry in reading if is_short or entry.role != "remark")
        lines += ["Also read:", *(f"    {_mark(e, has_files)}  {e.role}: {e.text}" for e in shown), ""]
    if not is_short:
        lines += overview({f"step {number}": step for number, step in numbered})
    return "\n".join([*lines, _summary(numbered, has_files)])


def _in_full(steps: Numbered, has_files: bool) -> Iterator[str]:
    told: dict[str, str] = {}
    for number, step in steps:
        left, right = (side or "(not read)" for side in (step.left, step.right))
        details = [f"   {left}", *([f"{step.relation:2} {right}"] if step.relation else [])]
        details += [f"where {name} = {v}" for name, v in step.definitions.items() if told.get(name) != v]
        told |= step.definitions
        details += [f"also assuming {', '.join(step.assumptions)}"] if step.assumptions else []
        yield f"Step {number}, {_place(step, has_files)}: {step.verdict}"
        yield from (f"    {line}" for line in (*details, *step.evidence.splitlines()))
        if certificate := described(step):
            yield f"    Certificate: {certificate}"
        yield ""


def _in_brief(steps: Numbered, words: str, has_files: bool) -> Iterator[str]:
    """Steps with the same evidence share a line."""
    places: dict[str, dict[str, None]] = {}
    for _, step in steps:
        evidence = step.evidence.partition(": ")[2] if step.cause == "notation" else step.evidence
        places.setdefault(evidence, {})[_mark(step, has_files)] = None
    yield f"{len(steps)} undecided, as {words}:"
    yield from (f"    {', '.join(marks)}  {evidence}" for evidence, marks in places.items())
    yield ""


def _place(step: Step, has_files: bool) -> str:
    return str(Place(step.line, step.file if has_files else None))


def _mark(entry: Step | Premise, has_files: bool) -> str:
    return f"{entry.file}:{entry.line}" if has_files and entry.file else str(entry.line)


def _summary(steps: Numbered, has_files: bool) -> str:
    verdicts = [step.verdict for _, step in steps]
    counts = ", ".join(
        f"{verdicts.count(v)} {v}" for v in ("proved", "refuted", "suspect", "undecided") if v in verdicts
    )
    worst = next((verdict for verdict in ("refuted", "suspect", "undecided") if verdict in verdicts), None)
    if worst is None:
        return f"{counts}."
    number, step = next(pair for pair in steps if pair[1].verdict == worst)
    return f"{counts}. The first {worst} step is step {number}, on {_place(step, has_files)}."
