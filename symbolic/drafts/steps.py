"""What is reported of a draft: how its formulas were read, and how its steps were judged."""

from dataclasses import dataclass, field
from typing import Literal

from sgdm.symbolic.drafts.chains import Place
from sgdm.symbolic.provers.judgement import Verdict

Cause = Literal["condition", "earlier line", "unread", "not claimed", "no proof", "time", "notation"]


@dataclass(frozen=True)
class Step:
    """One relation of a chain, judged. Formulas are plain text.

    ``left`` and ``right`` are the sides as they were read, or None for one that could not be. ``file`` and
    ``line`` are those of the right side. ``assumptions`` are those that this step adds to the common ones.
    ``repair`` is a suspect step with one edit that makes it provable, if there is one, and ``weight``
    ranks the suspect steps. ``uses`` holds the numbers, from 1, of the earlier steps that its proof uses.
    ``needs`` holds the conditions that would complete its proof, as an author could declare them, and
    ``holds_by_convention`` tells whether all of them are usually taken for granted.
    ``cause`` says why a step is undecided. ``certificate`` is the path of its Coq file, and
    ``certificate_note`` says why there is none, why it does not count as checked, or how it is reduced.
    """

    line: int
    left: str | None
    relation: str
    right: str | None
    verdict: Verdict
    evidence: str
    definitions: dict[str, str] = field(default_factory=dict, hash=False)
    assumptions: tuple[str, ...] = ()
    counterexample: dict[str, str] | None = field(default=None, hash=False)
    left_value: str | None = None
    right_value: str | None = None
    ratio: str | None = None
    difference: str | None = None
    file: str | None = None
    cause: Cause | None = None
    certificate: str | None = None
    checked_by_coq: bool = False
    certificate_note: str | None = None
    repair: str | None = None
    weight: float | None = None
    uses: tuple[int, ...] = ()
    needs: tuple[str, ...] = ()
    holds_by_convention: bool = False

    @classmethod
    def unread(cls, place: Place, evidence: str) -> "Step":
        return cls(place.line, None, "", None, "undecided", evidence, file=place.file, cause="notation")


@dataclass(frozen=True)
class Premise:
    """Something that a draft says and that is no step."""

    line: int
    file: str | None
    role: Literal["definition", "hypothesis", "remark", "unread", "declaration", "skipped"]
    text: str
