"""Which readings of its notation a draft settles, by its words and by how it uses its names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy import Basic, Expr, Symbol

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.chains import Sentence, Side
from sgdm.symbolic.drafts.reading import prose
from sgdm.symbolic.drafts.reading.kinds import Kinds, is_parameter
from sgdm.symbolic.drafts.readings import Ambiguity, Readings, Settled
from sgdm.symbolic.drafts.terms import Applied, Call, Kind, Raised, Sub, Times, stem, stems
from sgdm.symbolic.errors import InputError

_OTHER_BASE = r"\bbase[- ](2|two|10|ten|⟦)|\b(binary|decimal|common) log|\bbits\b"
_ITERATES = r"\b(iterat(es?|ions?)|sequences?|superscripts?)\b"
_DIFFERENCE = r"\b(differences?|increments?|changes?|laplac\w+|operator)\b"
_DERIVATIVE = r"\b(differentiat\w+|derivatives?|transposes?)\b"
_MATRICES = r"\b(matri(x|ces)|hessians?|jacobians?|covariances?|preconditioners?|operators?|projectors?)\b"
_COMPLEX = r"\b(complex|imaginary|no real|non-?real|conjugate (pairs?|roots?)|unit (circle|dis[ck]))\b"
_ALL_COMPLEX = r"\b(work\w* (in|over|with)|all|every|throughout)( \w+){0,3} complex\b|over the complex"
_ROOTS = r"(?<!square )(?<!cube )(?<!real )(?<!positive )\b(roots?|poles?)\b"

_DELTA = Symbol("Delta")
_MODEL = frozenset(["zeta", "gamma", "Gamma", "Omega"])
_CALCULUS = (terms.Derivative, terms.Integrated, terms.Limit)


def settled_by_words(sentences: list[Sentence]) -> Settled:
    """A logarithm is natural unless the draft hints at another base."""
    has_hint = any(prose.says(sentence, _OTHER_BASE) for sentence in sentences)
    return {} if has_hint else {(Ambiguity.LOG, ""): False}


@dataclass(frozen=True)
class Usage:
    """A draft as it is first read. ``read`` gives a side's term, or None if it has none."""

    sentences: list[Sentence]
    statements: list[Basic]
    kinds: Kinds
    read: Callable[[Side], Expr | None]

    @cached_property
    def settled(self) -> Settled:
        found = {(Ambiguity.SUPERSCRIPT, name): False for name in self._powers}
        found |= {(Ambiguity.SUPERSCRIPT, name): True for name in self._iterates}
        found |= {(Ambiguity.PRIME, name): False for name in self._introduced}
        if self._is_delta_a_number:
            found[Ambiguity.DIFFERENCE, ""] = False
        return found

    def reread(self, term: Basic, readings: Readings) -> Basic:
        """The term with its iterates, differences and primes as they are to be read."""
        if isinstance(term, _CALCULUS):
            for name in filter(_is_primed, stems(term.args[0])):
                if readings.takes_other(Ambiguity.PRIME, name):
                    raise InputError("A derivative that has no argument cannot be told from a constant")
        if _is_primed(stem(term)) and not isinstance(term, Call):
            is_derived = readings.takes_other(Ambiguity.PRIME, stem(term))
            return _renamed(term, f"{stem(term)}derived") if is_derived else term
        if (
            term.is_Pow
            and not term.exp.is_number
            and readings.settled.get((Ambiguity.SUPERSCRIPT, stem(term.base)))
        ):
            raise InputError("In plain text ^ is a power; write an iterate as x_k")
        term = terms.inside(term, lambda part: self.reread(part, readings))
        if self._may_be_iterate(term) and readings.takes_other(Ambiguity.SUPERSCRIPT, stem(term.args[0])):
            base, index = term.args
            return Sub(*(base.args or [base]), index)
        if _differences(term) and readings.takes_other(Ambiguity.DIFFERENCE):
            return _with_differences(term)
        return term

    @cached_property
    def possible_matrices(self) -> set[str]:
        """In a draft that speaks of matrices, the capitals of no known kind that share a formula."""
        if not self._says(_MATRICES):
            return set()
        called = self._named(_MATRICES)
        found: set[str] = set()
        for statement in self.statements:
            divisors = stems(*(power.base for power in statement.atoms(sympy.Pow)))
            names = stems(statement) - divisors - self.kinds.table.keys() - self.kinds.functions
            capitals = {name for name in names if name[:1].isupper() and "_cal" not in name}
            capitals = {name for name in capitals if not is_parameter(name) or name in called}
            found |= capitals if len(capitals) > 1 else set()
        return found

    @cached_property
    def possibly_complex(self) -> set[str]:
        """Roots, and in a draft that speaks of complex numbers also eigenvalues and z."""
        names = self._named(_ROOTS)
        if self._says(_COMPLEX):
            names |= self._named(f"{_COMPLEX}|eigenvalues?") | {"z"}
        if self._says(_ALL_COMPLEX):
            names |= stems(*self.statements) - terms.INDEX_LETTERS
        return names - self.kinds.declared

    # What the draft shows

    @cached_property
    def _sides(self) -> list[Expr]:
        chains = (chain for s in self.sentences for formula in s.formulas for chain in formula.chains)
        found = (self.read(side) for chain in chains for side in chain.sides)
        return [term for term in found if term is not None]

    def _says(self, pattern: str) -> bool:
        return any(prose.says(sentence, pattern) for sentence in self.sentences)

    def _mentioned(self, pattern: str | None) -> Iterator[Expr]:
        """What each formula in the text begins with: of those beside these words, or of all."""
        for sentence in self.sentences:
            formulas = sentence.formulas
            if pattern and formulas:
                formulas = [formulas[place] for place, _ in prose.near(sentence, pattern)]
            chains = (chain for formula in formulas if not formula.displayed for chain in formula.chains)
            yield from (term for term in (self.read(chain.sides[0]) for chain in chains) if term is not None)

    def _named(self, pattern: str | None) -> set[str]:
        return {stem(term) for term in self._mentioned(pattern) if not isinstance(term, Call)} - {""}

    # Superscripts

    @cached_property
    def _counted(self) -> set[str]:
        """The names that have a superscript such as k + 1."""
        return {stem(x.args[0]) for side in self._sides for x in side.atoms(Raised) if _is_counted(x)}

    def _may_be_iterate(self, term: Basic) -> bool:
        if not _is_raised_name(term) or stem(term.args[0]) not in self._counted:
            return False
        is_array = self.kinds.table.get(stem(term.args[0]), Kind.SCALAR) != Kind.SCALAR
        return not is_array if str(term.args[1]) == "T" else _may_be_index(term.args[1])

    @cached_property
    def _iterates(self) -> set[str]:
        """Vectors, what the words call iterates, and what an update rule adds to."""
        names = {name for name in self._counted if self.kinds.table.get(name) == Kind.VECTOR}
        for side in self._sides:
            names |= {stem(name) for name in side.atoms(terms.VectorName)} & self._counted
        called = {stem(term.args[0]) for term in self._mentioned(_ITERATES) if _is_counted(term)}
        names |= {name for name in called if not (is_parameter(name) and name in self._alone)}
        for rule in filter(_is_update_rule, self.statements):
            others = {stem(x.args[0]) for x in rule.atoms(Raised) if _is_counted(x)}
            names |= {stem(rule.lhs.args[0])} | (others - self._alone)
        return names

    @cached_property
    def _alone(self) -> set[str]:
        return {name for side in self._sides for name in _standing_alone(side)}

    @cached_property
    def _powers(self) -> set[str]:
        """Where iterates have superscripts, y may be a point and y^k an iterate, unless y is a parameter."""
        names = self._alone
        if self._iterates or self._says("superscript"):
            names = {name for name in names if is_parameter(name) or name[0] in "pqr" or name[0].isupper()}
        return names | {"e", "Delta"}

    # Primes and differences

    @cached_property
    def _introduced(self) -> set[str]:
        """The primed names that the draft brings in as points or numbers of their own."""
        arguments = (x for side in self._sides for call in side.atoms(Call) for x in call.args[1:])
        names = {*self._named(None), *map(stem, arguments)} - self._named(_DERIVATIVE)
        functions = self.kinds.functions | {"f"}
        return {name for name in filter(_is_primed, names) if name.rstrip("_") not in functions}

    @property
    def _is_delta_a_number(self) -> bool:
        if "Delta" in self.kinds.declared:
            return True
        if _DELTA in self._mentioned(_DIFFERENCE):
            return False
        names = stems(*self.statements)
        if "Delta" not in names:
            return False
        return bool(names & _MODEL) or any(map(_has_delta_alone, self.statements))


def _is_raised_name(term: Basic) -> bool:
    return isinstance(term, Raised) and bool(stem(term.args[0])) and not isinstance(term.args[0], Call)


def _is_counted(term: Basic) -> bool:
    """Whether it is a name with a superscript such as k or t − 1."""
    if not _is_raised_name(term):
        return False
    counters = term.args[1].free_symbols
    return (
        len(counters) == 1 and str(*counters) in terms.INDEX_LETTERS - {"T"} and _may_be_index(term.args[1])
    )


def _may_be_index(superscript: Expr) -> bool:
    if superscript.is_number:
        return superscript in (0, 1)
    is_negated = isinstance(superscript, Times) and superscript.args[0] == -1
    is_fraction = superscript.has(sympy.Pow) or not all(x.is_Integer for x in superscript.atoms(sympy.Number))
    return not is_negated and not is_fraction and stems(superscript) <= terms.INDEX_LETTERS | {"m"}


def _standing_alone(term: Basic) -> Iterator[str]:
    """The names that have no superscript which could be an index."""
    if _is_raised_name(term) and _may_be_index(term.args[1]):
        return
    if stem(term):
        yield stem(term)
    for part in () if isinstance(term, Sub) else term.args:
        yield from _standing_alone(part)


def _is_update_rule(statement: Basic) -> bool:
    """As x^{k+1} = x^k − ηg is, which would be an odd thing to say of powers."""
    if not (statement.is_Equality and _is_counted(statement.lhs) and statement.rhs.is_Add):
        return False
    name, value = stem(statement.lhs.args[0]), statement.rhs
    has_step = any(name not in stems(part) for part in value.args)
    return has_step and name in stems(value) and name not in set(_standing_alone(value))


def _is_primed(name: str) -> bool:
    return name.endswith("_")


def _renamed(term: Expr, name: str) -> Expr:
    if term.is_Symbol:
        return type(term)(name)
    return term.func(_renamed(term.args[0], name), *term.args[1:])


def _name_of(factor: Basic) -> str:
    return stem(factor.args[0] if isinstance(factor, Raised) else factor)


def _differences(term: Basic) -> list[int]:
    """The positions of the Δ's that stand before a name or a bracket."""
    if type(term) is Applied:
        return [0] if term.args[0] == _DELTA else []
    factors = term.args if isinstance(term, Times) else ()
    return [
        position
        for position, factor in enumerate(factors[:-1])
        if _DELTA in (factor, *(factor.args[:1] if isinstance(factor, Raised) else ()))
        and _name_of(factors[position + 1])
    ]


def _with_differences(term: Basic) -> Basic:
    """Each difference becomes a quantity of its own."""
    if type(term) is Applied:
        return Call(Symbol("difference"), *term.args[1:])
    factors = list(term.args)
    for position in reversed(_differences(term)):
        operator, operand = factors[position : position + 2]
        order = "" if operator == _DELTA else operator.args[1]
        factors[position : position + 2] = [_renamed(operand, f"Delta{order}_{_name_of(operand)}")]
    return Times(*factors)


def _has_delta_alone(term: Basic) -> bool:
    if stem(term) and not isinstance(term, Call):
        return bool(term == _DELTA)
    operators = _differences(term)
    return any(_has_delta_alone(part) for place, part in enumerate(term.args) if place not in operators)
