"""What the names in a draft mean: the paper's symbols, the derived formulas and the draft's own definitions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import sympy
from sympy import Basic, Expr, Symbol, sqrt
from sympy.core.function import AppliedUndef

from sgdm.symbolic import plain
from sgdm.symbolic.catalogue import Catalogue, catalogue, why_missing
from sgdm.symbolic.drafts import Names
from sgdm.symbolic.entries import STANDARD, Entry, is_statement, written_out
from sgdm.symbolic.errors import InputError, suggestion
from sgdm.symbolic.latex_names import name_of
from sgdm.symbolic.linear_system import LinearSystem
from sgdm.symbolic.means import is_per_mode
from sgdm.symbolic.methods import heavy_ball
from sgdm.symbolic.parsing import rebuilt
from sgdm.symbolic.printed import s_max, s_min
from sgdm.symbolic.rules import system_of
from sgdm.symbolic.series import series, summed
from sgdm.symbolic.symbols import Delta, Gamma, Mean, Omega, bare_name, gamma, s, t, z

MAX_NODES = 50_000
MAX_NESTING = 150

_MODEL = ("gamma", "Delta", "zeta", "s", "z", "t", "n", "r", "R", "R_tilde", "s_min", "s_max")
_CALL = re.compile(r"(.*)\((z|t|\\sigma_j\^2)\)")


@dataclass(frozen=True, eq=False)
class Meaning:
    """A name's value, or the reason that it has none. ``scope`` holds the definitions it was made among."""

    value: Expr | None
    parameters: tuple[Symbol, ...] = ()
    conditions: Basic = sympy.true
    conditions_text: str = ""
    problem: str = ""
    scope: Mapping[str, "Meaning"] = field(default_factory=dict)


@dataclass
class Notes:
    """What was met while names were replaced."""

    abbreviations: dict[Basic, Expr] = field(default_factory=dict)
    conditions: dict[str, list[Basic]] = field(default_factory=dict)  # of the derived formulas, by their text
    convergence: list[Basic] = field(default_factory=list)  # of the infinite sums
    names: set[Symbol] = field(default_factory=set)
    nodes: int = 0


class Vocabulary:
    """Keys are ``bare_name``s, with "()" after that of a function."""

    def __init__(self, system: LinearSystem) -> None:
        self.system = system
        self.catalogue = catalogue(system)
        variables = [*map(Symbol, _MODEL), *system.hyperparameters]
        self.variables = {bare_name(symbol.name): symbol for symbol in variables}
        self.known = dict(_derived(self.catalogue)) | dict(_paper_symbols(self.catalogue))
        self.defined: dict[str, Meaning] = {}
        self.names = Names(self._is_function, self._is_quantity)

    def is_summand(self, formula: Expr) -> bool:
        entry = self.catalogue.entries.get(formula.name) if formula.is_Symbol else None
        return bool(entry and entry.averaged and bare_name(formula.name) not in self.defined)

    def statement(self, name: str) -> Basic | None:
        """A derived condition such as ``stability``."""
        entry = self.catalogue.entries.get(name)
        return written_out(entry.body, entry.definitions) if entry and is_statement(entry.body) else None

    def resolved(self, formula: Basic, notes: Notes) -> Basic:
        """The formula with every name that has a meaning replaced by it."""
        return self._walk(formula, self.defined, {}, (), notes)

    def _is_function(self, name: str) -> bool:
        key = bare_name(name)
        return f"{key}()" in self.defined or (
            f"{key}()" in self.known and key not in self.defined | self.variables
        )

    def _is_quantity(self, name: str) -> bool:
        return any(bare_name(name) in table for table in (self.defined, self.variables, self.known))

    def _walk(
        self,
        node: Basic,
        defined: Mapping[str, Meaning],
        bound: Mapping[Basic, Expr],
        trail: tuple[object, ...],
        notes: Notes,
    ) -> Basic:
        notes.nodes += sum(1 for _ in sympy.preorder_traversal(bound[node])) if node in bound else 1
        if notes.nodes > MAX_NODES or len(trail) > MAX_NESTING:
            raise InputError("The formula is too large once its abbreviations are written out")
        if node in bound or not (node.args or node.is_Symbol):
            return bound.get(node, node)
        if node.func == series:
            if len(node.args) != 3 or not node.args[1].is_Symbol or not node.args[2].is_Integer:
                raise InputError("An infinite sum is written series(term, index, first value of the index)")
            term, index, first = node.args
            value, conditions = summed(
                self._walk(term, defined, {**bound, index: index}, trail, notes), index, first
            )
            notes.convergence += conditions
            return value
        arguments = [self._walk(part, defined, bound, (*trail, node), notes) for part in node.args]
        if not (node.is_Symbol or isinstance(node, AppliedUndef)):
            if node.is_Relational:
                return sympy.Rel(*arguments, node.rel_op, evaluate=False)
            return rebuilt(node, arguments)

        meaning = self._meaning(node, defined, notes)
        if not isinstance(meaning, Meaning):
            return meaning
        if meaning in trail:
            raise InputError(f"{node.name} is defined in terms of itself")
        if len(arguments) != len(meaning.parameters):
            raise InputError(f"{node.name} takes {len(meaning.parameters)} argument(s), not {len(arguments)}")
        inner = (
            {**defined, **meaning.scope},
            {**bound, **dict(zip(meaning.parameters, arguments, strict=True))},
        )
        value = self._walk(meaning.value, *inner, (*trail, meaning), notes)
        if any(map(is_per_mode, arguments)) and meaning.value.has(Mean) and node.name != "mean":
            raise InputError(f"The argument of {node.name} depends on j, but {node.name} is a mean over j")
        if meaning.conditions != sympy.true:
            parts = sympy.Tuple(*sympy.And.make_args(meaning.conditions))
            notes.conditions.setdefault(meaning.conditions_text, []).extend(
                self._walk(parts, *inner, trail, notes)
            )
        return value

    def _meaning(self, node: Basic, defined: Mapping[str, Meaning], notes: Notes) -> Meaning | Symbol:
        key = bare_name(node.name) + ("" if node.is_Symbol else "()")
        notes.names.add(self.variables.get(key, Symbol(node.name)))
        if key not in defined and key in self.variables:
            return self.variables[key]
        meaning = defined.get(key) or self.known.get(key)
        if meaning is None:
            self._refuse_if_misspelt(node)
            return node
        if meaning.value is None:
            raise InputError(meaning.problem)
        if key in defined:
            head = sympy.Function(node.name)(*meaning.parameters) if meaning.parameters else node
            notes.abbreviations[head] = meaning.value
        return meaning

    def _refuse_if_misspelt(self, node: Basic) -> None:
        """Any other name is a free variable, which would turn a slip of the pen into a counterexample."""
        if not node.is_Symbol:
            raise InputError(f"Unknown function {node.name}")
        if len(node.name) < 6 and node.name not in ("h0", "h1", "H2"):
            return
        if node.name in catalogue(system_of(heavy_ball)).entries:
            raise InputError(why_missing(node.name, self.system).removesuffix("."))
        long_names = [
            name for name in self.catalogue.entries if len(name) > 5 and not name.startswith("kappa")
        ]
        if (
            "_" in node.name
            and len(node.name.partition("_")[2]) > 1
            and (hint := suggestion(node.name, long_names))
        ):
            if node.name.partition("_")[0][:3] == hint.split()[-1][:3]:
                raise InputError(f"There is no formula {node.name}.{hint}")


def _derived(formulas: Catalogue) -> Iterator[tuple[str, Meaning]]:
    """Each formula under its name, and under its left side in LaTeX."""
    x = sympy.Dummy("x")
    yield "mean()", Meaning(Mean(x), (x,))
    yield "series()", Meaning(None)  # summed where it is met
    for entry in formulas.entries.values():
        value, conditions = (written_out(part, entry.definitions) for part in (entry.body, entry.conditions))
        if value.is_Matrix or is_statement(value):
            kind = "a matrix" if value.is_Matrix else "a condition, which --assume accepts"
            yield bare_name(entry.name), Meaning(None, problem=f"{entry.name} is not a number but {kind}")
        else:
            yield from _spellings(entry, value, conditions)


def _spellings(entry: Entry, value: Expr, conditions: Basic) -> Iterator[tuple[str, Meaning]]:
    call = _CALL.fullmatch(entry.label)
    parameters = ({"z": z, "t": t}.get(call[2], s),) if call else ()
    label, suffix = bare_name(name_of(call[1] if call else entry.label)), "()" * bool(call)
    summand = Meaning(value, parameters, conditions, plain.text(entry.conditions))
    yield bare_name(entry.name), replace(summand, parameters=())
    if call:
        # h0(t) and h_0(t) are one name, which the paper gives to the mean.
        yield f"{bare_name(entry.name)}()", summand
    for name in dict.fromkeys([label, label.replace("_cal", "")]):
        yield name + suffix, replace(summand, value=Mean(value)) if entry.averaged else summand
        if entry.averaged and call:
            yield f"{name}_j()", summand


def _paper_symbols(formulas: Catalogue) -> Iterator[tuple[str, Meaning]]:
    roles = {gamma: formulas.step or gamma, Delta: formulas.momentum or Delta}
    values = {symbol.name: written_out(symbol, STANDARD).xreplace(roles) for symbol in (Gamma, Omega)}
    roots = [symbol for symbol in formulas.notation if re.fullmatch(r"(lambda|kappa)_\d_j", symbol.name)]
    values |= {root.name.removesuffix("_j"): written_out(root, formulas.notation) for root in roots}
    values |= {f"{name}_j": value for name, value in values.items()}
    values |= {"s_j": s, "s_mean": Mean(s), "pi": sympy.pi, "ICR": Symbol("icr")}
    values |= {"sigma_j": sqrt(s), "sigma_min": sqrt(s_min), "sigma_max": sqrt(s_max)}
    values |= {"Omega_max": values["Omega"].subs(s, s_min), "Omega_min": values["Omega"].subs(s, s_max)}
    if roots:
        # With two state variables, the two edges of the spectrum decide the largest modulus.
        edges = (sympy.Abs(values["lambda_2"].subs(s, edge), evaluate=False) for edge in (s_min, s_max))
        values["lambda_2_max"] = sympy.Max(*edges, evaluate=False)
    else:
        reason = "is defined only for a rule with two modes, such as heavy ball"
        for name in ("lambda_1_j", "lambda_2_j", "lambda_3_j", "kappa_2_j", "kappa_3_j", "lambda_2_max"):
            yield name, Meaning(None, problem=f"{name} {reason}")
    yield from ((name, Meaning(value)) for name, value in values.items())
