"""Notation that has two usual readings. A draft that leaves one open is read both ways."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple


class Ambiguity(Enum):
    """Each value says what the other reading is, and how the author can settle it."""

    SUPERSCRIPT = (
        "A superscript may count iterates and be no power; "
        "declare `x^k is an iterate` or `x^k is a power` of its name."
    )
    LOG = "The logarithm may not be the natural one; declare `log is natural` or `log is base 2`."
    POWER_OF_LOG = r"In \log(x)^2 the power may be inside the logarithm; write (\log x)^2 or \log(x^2)."
    MIXED_NUMBER = r"A number before a fraction may be added to it, as in 2½; write + or \cdot between them."
    DOUBLE_FACTORIAL = "The sign !! may be the double factorial; write it with single factorials."
    EXPECTATION = "The expectation may also cover the factors after its bracket; use square brackets."
    DIFFERENCE = "Delta before a name may be a difference; if it is not, declare `Delta is a number`."
    PRIME = "A prime may mark a derivative or a transpose; if it does not, declare as in `x' is a name`."
    INVERSE = r"A power on a function may mean its inverse or its repetition; for a product write \cdot."
    MATRICES = "The draft speaks of matrices, which these capitals may be; declare as in `A is a number`."
    COMPLEX = "The draft suggests that a name here may be complex; if it is not, declare as in `z is real`."

    @property
    def is_opaque(self) -> bool:
        """Whether the other reading has a quantity whose value is not known, so that nothing refutes it."""
        return self in (Ambiguity.DOUBLE_FACTORIAL, Ambiguity.DIFFERENCE, Ambiguity.PRIME)


class Choice(NamedTuple):
    ambiguity: Ambiguity
    is_other: bool


@dataclass(frozen=True)
class Readings:
    """How a formula is to be read.

    ``settled`` says whether the other reading holds, for an ambiguity and a name or "". What it leaves open
    is read the first way, unless it is the ambiguity that is ``varied``, and is added to ``left_open``.
    """

    settled: Mapping[tuple[Ambiguity, str], bool] = field(default_factory=dict)
    varied: Ambiguity | None = None
    left_open: set[Ambiguity] = field(default_factory=set)

    def takes_other(self, ambiguity: Ambiguity, name: str = "") -> bool:
        if (ambiguity, name) in self.settled:
            return self.settled[ambiguity, name]
        self.left_open.add(ambiguity)
        return ambiguity == self.varied
