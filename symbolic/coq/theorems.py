"""A judged statement as one Coq file: the theorem, its proof, and a point that meets its hypotheses."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from textwrap import fill
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Symbol

from sgdm.symbolic.coq import library
from sgdm.symbolic.coq.proofs import prove
from sgdm.symbolic.coq.syntax import Node, Reader, conjunction, integer, text
from sgdm.symbolic.coq.tautologies import is_tautology
from sgdm.symbolic.coq.values import Values
from sgdm.symbolic.provers.algebra import Polynomial
from sgdm.symbolic.provers.certificate import ranges
from sgdm.symbolic.provers.judgement import Judgement, Point, Unsupported
from sgdm.symbolic.provers.points import Evaluation, small_points
from sgdm.symbolic.provers.problem import conjuncts, pose
from sgdm.symbolic.provers.strategy import decide, follows

_SPARE_VARIABLES, _WIDTH, _POINTS_TRIED = 30, 110, 6
_POLYNOMIAL = {"var", "int", "+", "-", "*", "^", "opp"}
_RESERVED = (
    "as at by cofix else end exists exists2 fix for forall fun if IF in let match mod return then using "
    "with Axiom CoFixpoint Definition Fixpoint Hypothesis Parameter Prop SProp Set Theorem Type Variable "
    "where Admitted R nat INR sqrt Rabs Rmax Rmin fst snd not True False statement counterexample"
)
_TAUTOLOGY = (
    "Once it is written out, the statement or a part of it has the same formula on both sides, compares two "
    "plain numbers, or repeats a hypothesis."
)


class Statement(NamedTuple):
    """The theorem names its ``abbreviations``. A ``caveat`` says that it is a reduced form, and how.

    A ``gap`` says what was computed outside the statement, so that a proof of it would not check the claim.
    """

    statement: Basic
    hypotheses: Sequence[Basic]
    judgement: Judgement
    abbreviations: Mapping[Symbol, Expr] | None = None
    caveat: str = ""
    gap: str = ""


@dataclass(frozen=True)
class Export:
    """``note`` says how the theorem falls short of the claim, if it does."""

    source: str
    note: str
    has_content: bool


def export(name: str, given: Statement) -> Export | str:
    """The file for a proved or refuted statement, or the reason that there is none."""
    try:
        file = _File(given.statement, given.hypotheses, given.abbreviations or {})
        return file.written(name, given.judgement, given.caveat, given.gap)
    except Unsupported as reason:
        return str(reason)
    except RecursionError:
        return "The statement is nested too deeply to export."


def identifier(name: str) -> str:
    """ASCII letters, digits and underscores, with Greek letters spelt out."""
    letters = []
    for letter in unicodedata.normalize("NFKC", name):
        words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
        if words[:1] == ["GREEK"]:
            letter = words[-1].capitalize() if "CAPITAL" in words else words[-1].lower()
        letters.append(
            {"+": "_plus_", "-": "_", "−": "_minus_", "∞": "inf", "‖": "_norm_"}.get(letter, letter)
        )
    plain = re.sub(r"[^A-Za-z0-9]+", "_", "".join(letters)).strip("_")
    return plain if plain[:1].isalpha() else f"x{plain}"


def _comment(words: str) -> str:
    """Nothing in it can end the comment, or open a string."""
    safe = "".join(c if c.isprintable() else " " for c in words).replace('"', "'").replace("*", "×")
    return fill(f"(* {safe} *)", _WIDTH, subsequent_indent="   ", break_long_words=False)


def _literal(variable: Node, value: Node) -> str:
    return text(value, {}, 0) + "%nat" * (variable.head == "nat")


def _within(node: Node) -> Iterator[Node]:
    for part in node.args:
        yield from _within(part)
    yield node


class _File:
    def __init__(
        self, statement: Basic, hypotheses: Sequence[Basic], abbreviations: Mapping[Symbol, Expr]
    ) -> None:
        self.statement, self.hypotheses = statement, hypotheses
        self.problem = problem = pose(statement, hypotheses)
        if not problem.goals:
            raise Unsupported("There is no statement to export.")
        self.naturals = frozenset(x for x in problem.integers if self._is_nonnegative(x))
        self.reader = reader = Reader(self.naturals, self._is_nonnegative)
        self.stated = list(dict.fromkeys(map(reader.formula, problem.hypotheses)))
        self.goals = [reader.formula(goal) for goal in problem.goals]
        self.conditions = [condition for condition in reader.conditions if condition not in self.stated]
        self.leaves = [Node("nat" if x in self.naturals else "var", leaf=x) for x in problem.symbols]
        self.nodes = dict.fromkeys(
            n for f in (*self.stated, *self.goals, *self.conditions) for n in _within(f)
        )
        short = {reader.terms.get(value): x for x, value in abbreviations.items() if not value.is_Atom}
        self.lets = {node: short[node] for node in self.nodes if node in short and node.args}
        self.names: dict[Node, str] = {}
        self.meanings: list[str] = []
        for node, symbol in ({leaf: leaf.leaf for leaf in self.leaves} | self.lets).items():
            name = identifier(str(symbol))
            while name in (*_RESERVED.split(), *library.entries(library.DEFINITIONS), *self.names.values()):
                name += "'"
            self.names[node] = name
            self.meanings += [f"{name} is {symbol}"] * (name != str(symbol))

    def _is_nonnegative(self, value: Expr) -> bool:
        if value.is_Rational:
            return bool(value >= 0)
        return follows(sympy.Ge(value, 0, evaluate=False), self.problem.hypotheses)

    def _is_tautology(self) -> bool:
        """Of any part. An equation of matrices is one part, and some of its entries may well be plain."""
        parts = (
            self.statement.args if isinstance(self.statement, sympy.Tuple | sympy.And) else [self.statement]
        )
        return any(
            all(is_tautology(self.reader.formula(goal), self.stated) for goal in conjuncts(part))
            for part in parts
        )

    def _note(self, is_proved: bool, caveat: str, gap: str) -> str:
        if gap:
            return f"Not counted as checked: {gap}"
        caveats = [caveat] if caveat else []
        if is_proved and any(condition.head == "=" for condition in self.conditions):
            caveats.append("The theorem assumes that the complex values which it compares are real.")
        return f"Reduced form: {' '.join(caveats)}" if caveats else ""

    def _claims(self, judgement: Judgement) -> dict[str, tuple[str, list[str]]]:
        """Each proposition that the file proves, with its proof."""
        given = [*self.stated, *self.conditions]
        if judgement.verdict == "proved":
            claims = {"statement": (self._universal(), self._proof())}
            if given:
                claims["not_vacuous"] = self._existential(given), self._witness(judgement.witness)
            return claims
        point = judgement.counterexample or {}
        literals = {self.names[x]: _literal(x, value) for x, value in self._values(point).items()}
        lines = [f"let {name} := {literal} in" for name, literal in literals.items()]
        lines += [*self._abbreviations(), *self._all([*given, Node("not", (conjunction(self.goals),))])]
        facts = [f"h{k}" for k in range(len(given))]
        instance = " ".join(["all", *literals.values(), *facts])
        pattern = f"({' & '.join([*facts, 'fails'])})" if facts else "fails"
        return {
            "counterexample": ("\n".join(map(self._line, lines)), self._counterexample(point)),
            "refutation": (
                f"  not (\n{self._universal()})",
                [f"pose proof counterexample_holds as {pattern}.", f"exact (fun all => fails ({instance}))."],
            ),
        }

    def written(self, name: str, judgement: Judgement, caveat: str, gap: str) -> Export:
        if not gap and self._is_tautology():
            gap = _TAUTOLOGY
        claims, note = self._claims(judgement), self._note(judgement.verdict == "proved", caveat, gap)
        notes = [f"{name}: {judgement.verdict}. Written by sgdm; check it with coqc or rocq compile."]
        if note:
            notes.append(note)
        if self.meanings:
            notes.append(f"Names: {'; '.join(self.meanings)}.")
        theorems = [f"Definition {title} : Prop :=\n{claim}." for title, (claim, _) in claims.items()]
        proofs = [
            "\n".join([f"Theorem {title}_holds : {title}.", "Proof.", *(f"  {x}" for x in lines), "Qed."])
            for title, (_, lines) in claims.items()
        ]
        lemmas = "\n".join(library.needed(library.LEMMAS, "\n".join(proofs)))
        definitions = library.needed(library.DEFINITIONS, "\n".join([*theorems, lemmas]))
        every = ", ".join(f"{title}_holds" for title in claims)
        parts = ["\n".join(map(_comment, notes)), library.IMPORTS, "\n".join(definitions), *theorems]
        parts += [_comment("The rest of the file proves what is stated above."), lemmas, *proofs]
        parts.append(f"Definition certificate := ({every}).\nPrint Assumptions certificate.\n")
        return Export("\n\n".join(filter(None, parts)), note, has_content=not gap)

    def _line(self, words: str) -> str:
        return fill(
            words,
            _WIDTH,
            initial_indent="  ",
            subsequent_indent="      ",
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _opening(self, quantifier: str) -> list[str]:
        groups = {
            kind: [self.names[x] for x in self.leaves if x.head == head]
            for head, kind in (("var", "R"), ("nat", "nat"))
        }
        binders = " ".join(f"({' '.join(names)} : {kind})" for kind, names in groups.items() if names)
        return [f"{quantifier} {binders},"] * bool(binders) + self._abbreviations()

    def _abbreviations(self) -> list[str]:
        lines = []
        for node in self.lets:
            others = {other: name for other, name in self.names.items() if other != node}
            lines.append(f"let {self.names[node]} := {text(node, others)} in")
        return lines

    def _universal(self) -> str:
        lines = self._opening("forall") + [f"{text(h, self.names, 90)} ->" for h in self.stated]
        lines += ["(* where every term has a value: *)"] * bool(self.conditions)
        lines += [f"{text(h, self.names, 90)} ->" for h in self.conditions]
        lines += ["(* then: *)"] * bool(self.stated or self.conditions)
        return "\n".join(map(self._line, lines + self._all(self.goals)))

    def _existential(self, parts: list[Node]) -> str:
        return "\n".join(map(self._line, self._opening("exists") + self._all(parts)))

    def _all(self, parts: list[Node]) -> list[str]:
        return [f"{text(part, self.names, 79)} /\\" for part in parts[:-1]] + [
            text(parts[-1], self.names, 79)
        ]

    def _bound(self) -> list[Node]:
        return sorted(self.leaves, key=lambda leaf: leaf.head == "nat")

    def _proof(self) -> list[str]:
        """An identity is first tried with its abbreviations as variables: the polynomials are shorter."""
        short = [node for node in self.lets if all(part.head in _POLYNOMIAL for part in _within(node))]
        if short and all(goal.head == "=" for goal in self.goals):
            with suppress(Unsupported):
                return self._proof_with(short)
        return self._proof_with([])

    def _proof_with(self, opaque: list[Node]) -> list[str]:
        case = Values(len(self.leaves) + _SPARE_VARIABLES)
        case.searches = not opaque
        case.variables = {leaf: case.variable() for leaf in self.leaves if leaf.head == "var"}
        case.exponents = {leaf: f"t{k}" for k, leaf in enumerate(self.leaves) if leaf.head == "nat"}
        case.bases = [node for node in self.nodes if node.head == "^" and node.args[1].head == "nat"]
        for symbol, ends in ranges(self.problem).items():
            low, high = (self._end(case, ends[e]) if e in ends else None for e in ("low", "high"))
            if symbol not in self.naturals and (low is not None or high is not None):
                case.ranges.append((case.variables[self.reader.term(symbol)], low, high))
        given = [(formula, case.name()) for formula in (*self.stated, *self.conditions)]
        names = [str(case.variables.get(leaf) or case.exponents[leaf]) for leaf in self._bound()]
        names += [name for _, name in given]
        case.lines.append(
            "cbv beta delta [statement]; cbv zeta." + f" intros {' '.join(names)}." * bool(names)
        )
        for node in opaque:
            case.abbreviate(node)
        # What makes a term defined is read before any hypothesis that has the term.
        order = {node: place for place, node in enumerate(self.nodes)}
        given.sort(
            key=lambda pair: (
                sum(n.head in ("/", "sqrt", "Csqrt") and n.args[-1].head != "int" for n in _within(pair[0])),
                order[pair[0]],
            )
        )
        return prove(case, given, conjunction(self.goals))

    def _end(self, case: Values, bound: Expr) -> Polynomial | None:
        if bound.is_Rational:
            return case.one * int(bound.p) / int(bound.q)
        return case.polynomial(self.reader.term(bound))

    def _values(self, point: Point) -> dict[Node, Node]:
        numbers, values = Reader(frozenset(), lambda _: True), {}
        for leaf in self._bound():
            value = point.get(leaf.leaf, sympy.S.One)
            if leaf.head == "nat" and value > 200:
                raise Unsupported("The point has a natural number that is too large to write out.")
            values[leaf] = integer(value) if leaf.head == "nat" else numbers.term(value)
        return values

    def _at(self, point: Point, goal: Node) -> list[str]:
        case = Values(_SPARE_VARIABLES)
        case.point = self._values(point)
        return prove(case, [], goal)

    def _witness(self, first: Point | None) -> list[str]:
        problem = self.problem
        if first is None:  # a counterexample to this meets the hypotheses and gives each side a value
            sides = sympy.Add(
                *(side for g in problem.goals if g.is_Relational for side in g.args), evaluate=False
            )
            first = decide(sympy.Ne(sides, sides, evaluate=False), self.hypotheses).counterexample
            first = first and dict.fromkeys(problem.symbols, sympy.S.One) | first
        points = (
            point
            for point in (*([first] if first else []), *small_points(problem, 250))
            if all(map((at := Evaluation(point, settle_ties=True)).truth, problem.hypotheses))
            and all(map(at.defines, problem.goals))
        )
        for point in islice(points, _POINTS_TRIED):
            with suppress(Unsupported):
                chosen = [f"exists {_literal(*pair)}." for pair in self._values(point).items()]
                return chosen + self._at(point, conjunction([*self.stated, *self.conditions]))
        raise Unsupported("No point that meets the hypotheses could be exported.")

    def _counterexample(self, point: Point) -> list[str]:
        at = Evaluation(point, settle_ties=True)
        false = [k for k, goal in enumerate(self.problem.goals) if at.truth(goal) is False]
        if not false:
            raise Unsupported("The counterexample is not a point of real numbers for this statement.")
        part = "all" if len(self.goals) == 1 else "(proj2 " * false[0] + "all" + ")" * false[0]
        part = f"(proj1 {part})" if false[0] < len(self.goals) - 1 else part
        failure = Node("not", (self.goals[false[0]],), leaf=Symbol(part))
        proof = self._at(point, conjunction([*self.stated, *self.conditions, failure]))
        return ["cbv beta delta [counterexample]; cbv zeta.", *proof]
