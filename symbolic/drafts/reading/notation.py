"""The sides of a draft as terms: each read once, and given the kinds that the whole draft shows."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sympy import Basic, Expr, Symbol

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.chains import CHECKED, DEFINING, Block, Chain, Formula, Link, Sentence, Side
from sgdm.symbolic.drafts.declarations import Declared, parse_declarations
from sgdm.symbolic.drafts.reading import inference, prose
from sgdm.symbolic.drafts.reading.descriptions import descriptions
from sgdm.symbolic.drafts.reading.kinds import Kinds, is_bold
from sgdm.symbolic.drafts.reading.properties import FUNCTION_TRAITS, KINDS, kind_declared
from sgdm.symbolic.drafts.terms import Kind, relation, stem
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.printing import plain
from sgdm.symbolic.symbols import bare_name


class Unreadable(InputError):
    """A side or a relation cannot be read."""


class Notation:
    def __init__(self, drafts: list[Block], quantities: set[str], functions: set[str]) -> None:
        self._read: dict[int, Expr | InputError] = {}
        self.kinds = Kinds(functions=set(functions), quantities=set(quantities))
        known = quantities | functions
        self.declared = {
            comment: parse_declarations(comment.text, comment.place, known.__contains__)
            for draft in drafts
            for comment in draft.comments()
        }
        declarations = [said for each in self.declared.values() for said in each]
        for draft in drafts:
            self._learn_declarations(draft)
        for said in declarations:
            self._learn_declared(said)
        formulas = [
            formula for draft in drafts for sentence in draft.sentences() for formula in sentence.formulas
        ]
        formulas.sort(key=lambda formula: not formula.displayed)  # Displays are written with more care.
        self.statements = [found for f in formulas for chain in f.chains for found in self._statements(chain)]
        related = [
            found for said in declarations for chain in said.relations for found in self._statements(chain)
        ]
        inference.learn(self.kinds, [*self.statements, *related])

    def raw(self, side: Side) -> Expr:
        if id(side) not in self._read:
            try:
                self._read[id(side)] = side.read()
            except InputError as error:
                self._read[id(side)] = error
        if not side.source:
            raise Unreadable(f"{side.place.opening}: a relation has nothing on one side.")
        if isinstance(found := self._read[id(side)], InputError):
            raise unreadable(side, str(found))
        return found

    def term(self, side: Side, declared: Mapping[str, Kind]) -> Expr:
        return self.typed(self.raw(side), side, declared)

    def relation(self, link: Link, declared: Mapping[str, Kind]) -> Basic:
        left, sign, right = link
        written = relation(self.raw(left), "=" if sign in DEFINING else sign, self.raw(right))
        return self.typed(written, right, declared)

    def typed(self, raw: Basic, side: Side, declared: Mapping[str, Kind]) -> Basic:
        try:
            return inference.typed(raw, self.kinds, declared)
        except InputError as error:
            raise unreadable(side, str(error)) from None

    def shown(self, side: Side, declared: Mapping[str, Kind]) -> str | None:
        with suppress(Unreadable):
            return plain.text(self.term(side, declared))
        return None

    def names(self, chain: Chain) -> frozenset[str]:
        """Those that a chain seems to hold, whether or not it can be read."""
        return frozenset(bare_name(name) for side in chain.sides for name in side.names())

    def subjects(self, formula: Formula) -> Iterator[Expr]:
        """The names that words about this formula describe: x of `x`, `x ∈ S`, `x > 0` and `x : S → T`."""
        for chain in formula.chains:
            side = chain.sides[0]
            if ":" in side.source and side.names():
                yield Symbol(bare_name(side.names()[0]))
                continue
            with suppress(Unreadable):
                if stem(value := self.raw(side)):
                    yield value.args[0] if isinstance(value, terms.Call) else value

    def _statements(self, chain: Chain) -> Iterator[Basic]:
        for left, sign, right in chain.links() or [(chain.sides[0], "", chain.sides[0])]:
            sides = []
            for side in (left, right):
                with suppress(Unreadable):
                    sides.append(self.raw(side))
            if len(sides) == 2 and sign in (*CHECKED, *DEFINING):
                yield relation(sides[0], "=" if sign in DEFINING else sign, sides[1])
            else:
                yield from (side for side in sides if not stem(side))

    def _learn_declared(self, said: Declared) -> None:
        words = {trait.word for trait in said.traits}
        for name in self.subjects(Formula([Chain([side]) for side in said.names])):
            if words & FUNCTION_TRAITS:
                self.kinds.functions.add(stem(name))
            if (kind := kind_declared(words)) and not is_bold(name):
                self.kinds.table.setdefault(stem(name), kind)
                self.kinds.declared.add(stem(name))

    def _learn_declarations(self, draft: Block) -> None:
        declared: list[tuple[Expr, Kind]] = []
        for sentence in draft.sentences():
            self.kinds.has_own_norm |= _names_another_norm(sentence)
            for said in descriptions(sentence):
                names = list(self.subjects(sentence.formulas[said.subject]))
                declared += [(name, KINDS[said.trait]) for name in names if said.trait in KINDS]
                if said.trait in FUNCTION_TRAITS:
                    self.kinds.functions |= set(map(stem, names))
        for left, sign, right in (link for chain in draft.chains() for link in chain.links()):
            with suppress(InputError):
                declared += [(self.raw(left), right.domain().kind)] if sign == "∈" else []
                declared += [(self.raw(left), Kind.MATRIX)] if sign in "⪯⪰" else []
        # "A real matrix" is a matrix.
        for name, kind in sorted(declared, key=lambda pair: pair[1] == Kind.SCALAR):
            if not isinstance(name, terms.Hessian) and not is_bold(name):
                self.kinds.table.setdefault(stem(name), kind)
        self.kinds.table.pop("", None)
        self.kinds.declared |= self.kinds.table.keys()


def _names_another_norm(sentence: Sentence) -> bool:
    sources = [chain.source for formula in sentence.formulas for chain in formula.chains]
    is_named = any(re.fullmatch(r"\\(\||lVert) ?\* ?\\(\||rVert)", source) for source in sources)
    is_euclidean = prose.says(sentence, "Euclid|Hilbert|induced|2-norm") or any(
        re.search(r"_\{?2", x) for x in sources
    )
    return (
        is_named or prose.says(sentence, r"Banach|(arbitrary|general|any|dual) norm")
    ) and not is_euclidean


def unreadable(side: Side, reason: str) -> Unreadable:
    source = side.source if len(side.source) <= 60 else side.source[:57] + "..."
    shown = f" `{source}`" if source and "\n" not in reason else ""
    return Unreadable(
        f"{side.place.opening}: cannot read{shown}. {reason}{'' if reason.endswith(('.', '?', '^')) else '.'}"
    )
