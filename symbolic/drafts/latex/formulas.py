"""One formula in LaTeX, read by recursive descent. Products keep their order, and names have no kinds yet."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import sympy
from sympy import Basic, Expr, Symbol

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.chains import CHECKED, Domain
from sgdm.symbolic.drafts.latex.names import IsKnown, Name, read_name, script
from sgdm.symbolic.drafts.latex.sets import domain_of, split_at
from sgdm.symbolic.drafts.latex.tokens import Stream, Token, bare, braced, check_depth, spelt
from sgdm.symbolic.drafts.readings import Ambiguity, Readings
from sgdm.symbolic.drafts.terms import Raised, Times
from sgdm.symbolic.errors import InputError
from sgdm.symbolic.exact import exact
from sgdm.symbolic.optimisers.parsing import FUNCTIONS, MAX_LENGTH, bounded_power

MAX_OPERANDS = 200

_BRACKETS = {"(": ")", "[": "]", r"\{": r"\}"}
_MEANINGFUL_BRACKETS = {"[": Ambiguity.SQUARE_BRACKETS, r"\{": Ambiguity.BRACES}
_BARS = {"|": r"\rvert", r"\lvert": r"\rvert", r"\|": r"\rVert", r"\lVert": r"\rVert"}
_FENCES = {r"\lfloor": (r"\rfloor", sympy.floor), r"\lceil": (r"\rceil", sympy.ceiling)}
_ENDS = {"", ",", ";", ")", "]", r"\}", r"\rvert", r"\rVert", r"\rangle", r"\rfloor", r"\rceil", r"\mid"}
_ON_A_FACTOR: dict[str, Callable[[Expr], Expr]] = {"det": terms.Determinant, "tr": terms.Trace}
_ON_A_FACTOR |= {"Tr": terms.Trace, "trace": terms.Trace, "sgn": sympy.sign}
_IDENTITIES = ("I_d", "I_p", "Id", "Id_d", "Id_p")
_GRADIENT = r"A gradient is read as \nabla f(x), with a name and an argument"
_OTHER_ORDERS = ("o", "O_tilde", "O_cal_tilde", "O_tilde_cal", "Theta")
_DIFFERENTIAL = r"(?:d|\\partial)"


def read_formula(tokens: list[Token], is_known: IsKnown, readings: Readings) -> Expr:
    """The formula that the tokens spell, or an InputError that says what is in the way."""
    if len(tokens) > MAX_LENGTH:
        raise InputError(f"The formula is too large: the limit is {MAX_LENGTH:,} tokens")
    return _Reader(tokens, is_known, readings, 0).whole()


def read_domain(tokens: list[Token], is_known: IsKnown, readings: Readings) -> Domain:
    return domain_of(tokens, lambda part: read_formula(part, is_known, readings))


class _Reader:
    def __init__(self, tokens: list[Token], is_known: IsKnown, readings: Readings, depth: int) -> None:
        self.readings = readings
        self.stream, self.is_known, self.depth = Stream(_with_frac(tokens)), is_known, depth
        self.closing = ""  # the bar that would close what is being read

    def whole(self) -> Expr:
        value = self.sum()
        if self.stream:
            raise InputError(f"Unexpected {self.stream.peek()}; check the brackets")
        return value

    def inner(self, tokens: list[Token]) -> Expr:
        return _Reader(tokens, self.is_known, self.readings, self.depth + 1).whole()

    @contextmanager
    def nested(self, closing: str | None = None) -> Iterator[None]:
        outer = self.closing
        self.depth, self.closing = self.depth + 1, outer if closing is None else closing
        check_depth(self.depth)
        yield
        self.depth, self.closing = self.depth - 1, outer

    def next_text(self) -> str:
        """The next token. Braces that are no command's argument do not show, so they do not group."""
        while self.stream.take("{"):
            self.stream.push(_with_frac(self.stream.until("}", "{")))
        if self.closing != "|" and self.stream.take("|", "|"):  # Within |a||b| they are no norm.
            self.stream.push([Token(r"\|")])
        return self.stream.peek()

    def at_end(self) -> bool:
        return self.next_text() in (*_ENDS, "+", "-", self.closing)

    # Arithmetic

    def sum(self) -> Expr:
        parts = [self.product()]
        while self.next_text() in ("+", "-"):
            parts.append(self.product())
            _limit(parts)
        return sympy.Add(*_with_sums_extended(parts))

    def product(self, stop: str = "") -> Expr:
        factors, divides = [self.signed()], False
        while not self.at_end() and self.stream.peek() != stop:
            operator = self.stream.pop().text if self.stream.peek() in ("*", "/") else ""
            if divides and not operator and self.stream.peek() != r"\sum":
                raise InputError(r"A product after / is ambiguous; use brackets or \frac")
            factor, divides = self.signed(), operator == "/"
            if divides and isinstance(factor, terms.Applied) and not factor.args[1].is_Symbol:
                raise InputError(r"A product after / is ambiguous; use brackets or \frac")
            factors.append(_inverse(factor) if divides else factor)
            _limit(factors)
        return Times(*factors) if factors[1:] else factors[0]

    def signed(self) -> Expr:
        sign = 1
        while self.next_text() in ("+", "-"):
            sign *= -1 if self.stream.pop().text == "-" else 1
        if (text := self.stream.peek()) in (*_ENDS, "*", "/"):
            raise InputError("An operator has nothing to act on" + f" before {text}" * bool(text))
        with self.nested():
            factor = self.scripted(self.operand())
        return factor if sign > 0 else Times(-1, factor)

    def scripted(self, base: Expr, exponent: list[Token] | None = None) -> Expr:
        if exponent is not None:
            base = terms.Transposed(base) if bare(exponent) == r"\top" else Raised(base, self.inner(exponent))
        if self.stream.take("_", "+") or self.stream.take("_", "{", "+", "}"):
            return self.scripted(sympy.Max(base, 0, evaluate=False))
        if self.next_text() == "!":
            if self.stream.pop().spaced:
                raise InputError(r"In LaTeX ! is a factorial; write that as t!, and != as \ne")
            if self.stream.take("!"):
                return self.scripted(self.double_factorial(base))
            return self.scripted(sympy.factorial(base, evaluate=False))
        return (
            self.scripted(base, script(self.stream)) if exponent is None and self.stream.take("^") else base
        )

    def double_factorial(self, base: Expr) -> Expr:
        """Of a number it is worked out. Of anything else it is a function that the provers do not know."""
        if base.is_Integer and 0 <= base <= terms.MAX_FACTORIAL:
            return sympy.factorial2(base)
        if self.readings.takes_other(Ambiguity.DOUBLE_FACTORIAL):
            return sympy.factorial(sympy.factorial(base, evaluate=False), evaluate=False)
        return terms.Call(Symbol("double_factorial"), base)

    def operand(self) -> Expr:
        stream, text = self.stream, self.stream.peek()
        if text in _BRACKETS:
            return self.group()
        if text in "0123456789.":
            return self.mixed_number()
        if text in _BARS:
            return self.between_bars()
        if text[1:] in FUNCTIONS and text != r"\sqrt":
            return self.function(Name(stream.pop().text[1:]))
        if text == r"\mathrm" and bare(stream.ahead(4)[:4]) == "i" and stream.take(text, "{", "i", "}"):
            return sympy.I
        if match := re.fullmatch(r"\\begin\{([pbv]|small|)matrix\}", text):
            return self.matrix(stream.pop().text, match[1] == "v")
        if _is_expectation(stream.ahead(9)):
            return self.expectation()
        name = read_name(stream, self.is_known)
        return self.named(name) if name else self.command(stream.pop().text)

    def command(self, text: str) -> Expr:
        if text in _FENCES:
            return _FENCES[text][1](_single(self.listed(text, _FENCES[text][0])))
        readers: dict[str, Callable[[], Expr]] = {
            r"\frac": self.fraction,
            r"\sqrt": self.root,
            r"\langle": self.inner_product,
            r"\nabla": self.gradient,
            r"\partial": lambda: self.gradient("2"),
            r"\arg": self.minimiser,
            r"\sum": lambda: self.over_indices(terms.Summed),
            r"\prod": lambda: self.over_indices(terms.Multiplied),
            r"\int": self.integral,
            r"\lim": self.limit,
            r"\sup": lambda: self.extremum(terms.Supremum, self.subscript()),
            r"\inf": lambda: self.extremum(terms.Infimum, self.subscript()),
            r"\det": lambda: self.function(Name("det")),
            r"\binom": lambda: sympy.binomial(*self.arguments(2), evaluate=False),
            r"\infty": lambda: sympy.oo,
            r"\mathbb": self.identity,
        }
        if text not in readers:
            raise InputError(f"Unknown function or command {text}" if text[1:] else f"Unexpected {text}")
        return readers[text]()

    def arguments(self, count: int) -> list[Expr]:
        return [self.inner(self.stream.argument()) for _ in range(count)]

    def subscript(self) -> list[Token]:
        return script(self.stream) if self.stream.take("_") else []

    def mixed_number(self) -> Expr:
        """A number, with the proper fraction after it if that is read as added to it."""
        number = self.number()
        tokens = self.stream.ahead(16)
        fraction = re.match(r"\\frac\{(\d+)\}\{(\d+)\}", "".join(token.text for token in tokens))
        is_mixed = fraction and number.is_Integer and int(fraction[1]) < int(fraction[2])
        if is_mixed and self.readings.takes_other(Ambiguity.MIXED_NUMBER):
            self.stream.pop()
            top, bottom = self.arguments(2)
            return number + top / bottom
        return number

    def number(self) -> Expr:
        digits = ""
        while self.stream and self.stream.peek() in "0123456789.":
            digits += self.stream.pop().text
        following = self.stream.ahead(3)
        if re.match(r"[eE][-+]?\d", spelt(following)) and not following[0].spaced:
            raise InputError(r"A number such as 1e-3 is ambiguous in LaTeX; write 10^{-3}")
        try:
            return sympy.Rational(exact(digits, "A number"))
        except InputError:
            raise InputError(f"Cannot read the number {digits[:20]}") from None

    def fraction(self) -> Expr:
        top, bottom = self.stream.argument(), self.stream.argument()
        above = re.fullmatch(rf"{_DIFFERENTIAL}(?:\^([23]))?(?![-+*/_^]).*", bare(top))
        if not (above and re.fullmatch(rf"{_DIFFERENTIAL}\\?[A-Za-z][^-+]*", bare(bottom))):
            return Times(self.inner(top), _inverse(self.inner(bottom)))
        body, variable = (self.after_differential(part) for part in (top, bottom))
        order = int(above[1] or 1)
        variable = variable.args[0] if order > 1 and isinstance(variable, Raised) else variable
        if not terms.stem(variable) or isinstance(variable, terms.Call):
            raise InputError(r"This derivative cannot be read; if d is a number, write d \cdot")
        if body is not None and body.is_Symbol and self.next_text() == "(":
            raise InputError("A derivative that is then taken at a point cannot be read")
        value = self.product() if body is None else body
        for _ in range(order):
            value = terms.Derivative(value, variable)
        return value

    def after_differential(self, tokens: list[Token]) -> Expr:
        reader = _Reader(tokens, self.is_known, self.readings, self.depth + 1)
        if reader.next_text() == r"\partial":
            reader.stream.pop()
            reader.stream.take("^") and reader.stream.argument()
        else:
            read_name(reader.stream, lambda _: False)
        return reader.whole() if reader.stream else None

    def root(self) -> Expr:
        degree = self.stream.optional()
        exponent = _inverse(self.inner(degree)) if degree else sympy.S.Half
        return Raised(_closed(self.inner(script(self.stream))), exponent)

    # Brackets

    def group(self) -> Expr:
        """[…] and {…} may do more than group, if the words suggest it or there is nothing to group."""
        ambiguity = _MEANINGFUL_BRACKETS.get(self.stream.peek())
        inside = _single(self.bracketed())
        if ambiguity and self.stream.peek() != "_":
            is_open = ambiguity in self.readings.hinted or _needs_no_brackets(inside)
            if is_open and self.readings.takes_other(ambiguity):
                return terms.Call(Symbol(ambiguity.name.lower()), inside)
        return _closed(inside)

    def bracketed(self) -> list[Expr]:
        opening = self.stream.pop().text
        return self.listed(opening, _BRACKETS[opening])

    def listed(self, opening: str, *closings: str, bar: str = "") -> list[Expr]:
        with self.nested(bar):
            items = [self.sum()]
            while self.stream.take(",") or self.stream.take(";"):
                items.append(self.sum())
        if not any(map(self.stream.take, closings)):
            raise InputError(f"The bracket {opening} is not closed")
        return items

    def between_bars(self) -> Expr:
        opening = self.stream.pop().text
        bar = r"\|" if _BARS[opening] == r"\rVert" else "|"
        inside = _single(self.listed(opening, _BARS[opening], bar, bar=bar))
        if bar == "|":
            return terms.Bars(inside)
        exponent = script(self.stream) if self.stream.take("^") else None
        label = self.subscript()
        is_name = re.fullmatch(r"[A-EG-Z]\S*", bare(label))
        which = [self.inner(label) if is_name else Symbol(bare(label).lstrip("\\"))] if label else []
        return self.scripted(terms.Norm(inside, *which), exponent)

    def inner_product(self) -> Expr:
        with self.nested("|"):
            left = self.sum()
            if not any(map(self.stream.take, (",", "|", r"\mid"))):
                raise InputError("An inner product needs two vectors")
        right = _single(self.listed(r"\langle", r"\rangle"))
        if bare(self.subscript()) not in ("", "2", "F"):
            raise InputError("Only the Euclidean inner product can be read")
        return terms.Inner(left, right)

    def matrix(self, opening: str, is_determinant: bool) -> Expr:
        rows = split_at(self.stream.until(opening.replace("begin", "end"), opening), r"\\")
        entries = [[self.inner(cell) for cell in split_at(row, "&")] for row in rows if row]
        if len({len(row) for row in entries}) != 1 or len(entries) * len(entries[0]) > 36:
            raise InputError("A matrix needs rows of one length, and at most 36 entries")
        grid = terms.Grid(*(sympy.Tuple(*row) for row in entries))
        return terms.Determinant(grid) if is_determinant else grid

    def identity(self) -> Expr:
        if (letter := bare(self.stream.argument())) != "I":
            raise InputError(rf"Unknown function or command \mathbb{{{letter}}}")
        self.subscript()
        return terms.IDENTITY

    # Names and functions

    def symbol(self, name: Name) -> Expr:
        kind = (
            Symbol if not name.is_bold else terms.MatrixName if name.stem[0].isupper() else terms.VectorName
        )
        head = sympy.S.Zero if name.stem == "zeros" else kind(name.stem)
        return terms.Sub(head, *map(self.inner, name.indices)) if name.indices else head

    def named(self, name: Name) -> Expr:
        if name.stem in FUNCTIONS or name.stem in _ON_A_FACTOR:
            return self.function(name)
        if name.stem in ("O", "O_cal") and self.next_text() == "(":
            return terms.Order(_single(self.bracketed()))
        if re.match("arg(min|max|$)", name.stem):
            return self.minimiser(name)
        if name.stem == "diag" and self.next_text() == "(":
            return terms.Call(terms.MatrixName("diag"), *self.bracketed())
        if name.stem in _IDENTITIES:
            return self.scripted(terms.IDENTITY, name.exponent)
        is_order = name.stem in _OTHER_ORDERS and not name.indices and self.next_text() == "("
        if is_order or name.stem in ("Var", "Pr", "diag", "span"):
            raise InputError(f"Unknown function or command {name.stem}")
        if (
            re.fullmatch(r"[fFgh]_|(phi|psi|ell)_", name.stem)
            and name.exponent is None
            and self.next_text() == "("
        ):  # f'(x)
            return terms.Gradient(self.symbol(replace(name, stem=name.stem[:-1])), *self.bracketed())
        head = self.symbol(name)
        openings = "(" if Ambiguity.SQUARE_BRACKETS in self.readings.hinted else "(["
        if name.exponent is None and self.next_text() in tuple(openings):
            return terms.Applied(head, *self.call_arguments())
        if name.exponent and self.is_call_with_power(name):
            return self.call_with_power(head, self.inner(name.exponent))
        return self.scripted(head, name.exponent)

    def call_arguments(self) -> list[Expr]:
        """In D(p‖q) and m(y|β), a bar that has no partner separates two arguments."""
        stream, opening = self.stream, self.stream.pop()
        try:
            inside = stream.until(_BRACKETS[opening.text], opening.text)
        except InputError:
            raise InputError(f"The bracket {opening.text} is not closed") from None
        bars = [position for position, token in enumerate(inside) if token.text in ("|", r"\|", r"\mid")]
        is_one_bar = len(bars) == 1 or (len(bars) == 2 and bars[1] == bars[0] + 1)
        if is_one_bar and 0 < bars[0] <= bars[-1] < len(inside) - 1:
            inside[bars[0] : bars[-1] + 1] = [opening.reading(",")]
        stream.push([opening, *inside, opening.reading(_BRACKETS[opening.text])])
        return self.bracketed()

    def call_with_power(self, function: Expr, power: Expr) -> Expr:
        """The other reading, an inverse or a repetition, is a function of which nothing is known."""
        if self.readings.takes_other(Ambiguity.POWER_OF_FUNCTION):
            return terms.Call(terms.Sub(Symbol(f"{function}_power"), power), *self.bracketed())
        return Raised(terms.Call(function, *self.bracketed()), power)

    def is_call_with_power(self, name: Name) -> bool:
        if self.next_text() != "(" or name.is_bold or bare(name.exponent or []) in ("T", r"\top"):
            return False
        has_lone_argument = re.match(r"\((\\[a-z]+|\w)(_\w)?[,)]", bare(self.stream.ahead(12)))
        if not has_lone_argument:
            return name.stem == "f"
        return has_lone_argument[1].isupper() or not self.is_known(name.text)

    def function(self, name: Name) -> Expr:
        stream = self.stream
        label = self.subscript()
        if label and name.stem in ("max", "min"):
            return self.extremum(terms.Maximum if name.stem == "max" else terms.Minimum, label)
        exponent = script(stream) if stream.take("^") else name.exponent
        if name.indices or (label and name.stem not in ("log", "ln")) or bare(exponent or []).startswith("-"):
            raise InputError(f"Unknown function: {name.stem} with this script")
        function, count = FUNCTIONS.get(name.stem) or (_ON_A_FACTOR[name.stem], 1)
        is_bracketed = self.stream.peek() == "("
        arguments = self.function_arguments(name.stem)
        has_power_after = is_bracketed and exponent is None and stream.peek() == "^"
        if (
            name.stem in ("log", "ln")
            and has_power_after
            and self.readings.takes_other(Ambiguity.POWER_OF_LOG)
        ):
            arguments = [self.scripted(_closed(_single(arguments)))]
        if (len(arguments) == 1) != (count == 1):
            raise InputError(f"{name.stem} takes {'one argument' if count == 1 else 'two or more arguments'}")
        try:
            value = function(*arguments)
        except ValueError:
            raise InputError(f"{name.stem} needs real arguments") from None
        if label:
            value /= sympy.log(self.inner(label))
        elif name.stem == "log" and (base := self.readings.base_of_log()):
            value /= sympy.log(base)
        return self.scripted(value, exponent)

    def function_arguments(self, name: str) -> list[Expr]:
        r"""In \exp{a+b} the braces do not show, but they say what the author meant."""
        if self.stream.peek() == "{" and self.stream.ahead(2)[-1].text not in _BRACKETS:
            return [self.inner(part) for part in split_at(self.stream.argument(), ",")]
        if self.next_text() in _BRACKETS:
            return self.bracketed()
        argument = self.signed()
        if (
            not self.at_end()
            and self.stream.peek() != "*"
            and self.stream.peek()[1:] not in (*FUNCTIONS, "det")
        ):
            raise InputError(f"The argument of {name} is ambiguous; put it in brackets")
        return [argument]

    def gradient(self, orders: str = "12") -> Expr:
        below, above = self.limits()
        if bare(above) in ("T", r"\top"):
            return terms.Transposed(self.derivative(terms.Gradient, below))
        if (bare(above) or "1") not in orders:
            raise InputError(_GRADIENT)
        return self.derivative(terms.Hessian if above else terms.Gradient, below)

    def derivative(self, operator: type[terms.Call], variable: list[Token]) -> Expr:
        """With respect to a coordinate or to a later argument, it is that of another function."""
        self.next_text()
        name = read_name(self.stream, self.is_known)
        if (
            name
            and name.indices
            and not variable
            and not name.exponent
            and self.next_text() not in ("(", "[")
        ):
            kind = terms.VectorName if operator is terms.Gradient else terms.MatrixName
            return terms.Sub(kind(f"{operator.word}{name.stem}"), *map(self.inner, name.indices))
        if not name or name.exponent or self.next_text() not in ("(", "["):
            raise InputError(_GRADIENT)
        arguments, label = self.bracketed(), bare(variable).lstrip("\\")
        is_coordinate = bool(re.fullmatch(r"(\w+_)?([ij](_\w)?|\d)", label))
        is_first = not arguments[1:] or label.partition("_")[0] == terms.stem(arguments[0]).partition("_")[0]
        if is_coordinate:
            name = replace(name, stem=f"{name.stem}_by", indices=[*name.indices, variable])
        elif variable and not is_first:
            name = replace(name, stem=f"{name.stem}_by_{label}")
        return operator(self.symbol(name), *arguments)

    # Operators that reach to the end of their term

    def expectation(self) -> Expr:
        stream = self.stream
        while bare([stream.pop()]) != "E":
            pass
        while stream.take("}"):
            pass
        given = [self.label(part) for part in split_at(self.subscript(), ",") if part]
        if (opening := self.next_text()) not in _BRACKETS:
            return terms.Expectation(self.product(stop=r"\mathbb"), *given)
        inside, conditions = _conditioned(stream.until(_BRACKETS[stream.pop().text], opening))
        body = self.inner(inside)
        if opening == "(" and self.next_text() == "^":
            if not body.is_Add:
                raise InputError("E(x)^2 is ambiguous; use square brackets")
            body = self.scripted(body)
        if opening == "(" and not conditions and self.may_cover_more():
            body = Times(body, self.product(stop=r"\mathbb"))
        return terms.Expectation(body, *given, *(terms.Given(self.label(part)) for part in conditions))

    def may_cover_more(self) -> bool:
        """Whether E(X − 1)(X + 1) is read with both brackets under the expectation."""
        if self.at_end() or self.stream.peek() in ("*", "/") or _is_expectation(self.stream.ahead(9)):
            return False
        return self.readings.takes_other(Ambiguity.EXPECTATION)

    def label(self, tokens: list[Token]) -> Expr:
        try:
            return self.inner(split_at(tokens, "∼")[0])
        except InputError:
            return Symbol(bare(tokens))

    def limits(self) -> tuple[list[Token], list[Token]]:
        found = {"_": list[Token](), "^": list[Token]()}
        while self.stream.peek() in found:
            sign = self.stream.pop().text
            found[sign] = script(self.stream)
        return found["_"], found["^"]

    def range_of(self, tokens: list[Token]) -> tuple[Symbol, list[Basic]]:
        """The variable of a subscript such as 0 ≤ k < n or x ∈ S, and what is said of it."""
        parts = split_at(tokens, *CHECKED, "∈", keep=True)
        signs = [part[0].text for part in parts[1::2]]
        variable = self.inner(parts[2 if len(signs) == 2 else 0])
        if isinstance(variable, terms.Norm | terms.Bars):  # as in ‖x‖ ≤ 1
            variable = variable.args[0]
        if not variable.is_Symbol:
            raise InputError(f"Cannot find the variable in {spelt(tokens)}")
        if signs == ["∈"] or (signs == ["="] and "," in bare(tokens)):
            try:
                domain = domain_of(parts[2], self.inner)
            except InputError:
                return variable, [Symbol(re.sub(r"\\mathcal|\\", "", bare(parts[2])))]
            bounds = [terms.relation(variable, sign, bound) for sign, bound in domain.bounds]
            return variable, [*bounds, *[terms.whole(variable)] * domain.is_whole]
        sides = [self.inner(part) for part in parts[::2]]
        return variable, [terms.relation(*link) for link in zip(sides, signs, sides[1:], strict=False)]

    def over_indices(self, operator: type[terms.Binder]) -> Expr:
        below, above = self.limits()
        if above and re.match(r"[a-z],[a-z]=", bare(below)):  # Σ_{i,j=1}^n is two sums.
            inner = [Token(r"\sum" if operator is terms.Summed else r"\prod"), Token("_")]
            self.stream.push([*inner, *braced(below[2:], below[0]), Token("^"), *braced(above, below[0])])
            below = [below[0], *below[3:]]
        index, said = self.range_of(below) if below else (Symbol("i"), [])
        body = self.product()
        if not said or said[0].is_Symbol:  # Over a set, the index runs through its members.
            members = said[0] if said else Symbol(f"all{index}")
            member = terms.Sub(members, index) if said else index
            return operator(body.xreplace({index: member}), index, 1, Symbol(f"{members}_size"))
        ends = {"low": Symbol(f"{index}_first"), "high": self.inner(above) if above else sympy.oo}
        for bound in (bound for bound in said if bound.is_Relational):
            sign, other = (
                (bound if bound.lhs == index else bound.reversed).rel_op,
                bound.args[bound.lhs == index],
            )
            ends["high" if "<" in sign else "low"] = other + {"<": -1, ">": 1}.get(sign, 0)
        if any(getattr(bound, "rel_op", "") == "!=" for bound in said):
            raise InputError("The range of this sum cannot be read")
        if ends["high"] == sympy.oo and operator is terms.Summed:
            return terms.Series(body, index, ends["low"])
        return operator(body, index, ends["low"], ends["high"])

    def extremum(self, operator: type[terms.Binder], subscript: list[Token]) -> Expr:
        if not subscript:
            if (name := read_name(self.stream, self.is_known)) is None or not self.at_end():
                raise InputError("A supremum or an infimum needs its variable in a subscript")
            return Symbol(f"{name.text}_{'star' if operator is terms.Infimum else 'sup'}")
        variable, said = self.range_of(subscript)
        if self.next_text() == r"\{":
            body = (sympy.Min if issubclass(operator, terms.Infimum) else sympy.Max)(*self.bracketed())
        else:
            body = self.product()
        return operator(body, variable, *said)

    def minimiser(self, name: Name | None = None) -> Expr:
        r"""After \arg, or after a name such as argmin_x that has taken its subscript."""
        is_maximum = self.stream.take(r"\max") or bool(name and name.stem.startswith("argmax"))
        self.stream.take(r"\min")
        label = name.stem.partition("_")[2] if name else ""
        subscript = (
            [Token(label)] if label else name.indices[0] if name and name.indices else self.subscript()
        )
        variable, said = self.range_of(subscript)
        return terms.Minimiser(Times(-1, self.sum()) if is_maximum else self.sum(), variable, *said)

    def limit(self) -> Expr:
        parts = split_at(self.subscript(), "→", r"\downarrow", r"\uparrow", keep=True)
        if len(parts) != 3 or not (variable := self.inner(parts[0])).is_Symbol:
            raise InputError(r"A limit is read as \lim_{t \to a}")
        point, *mark = split_at(parts[2], "^")
        side = {"+": 1, r"\downarrow": 1, "-": -1, r"\uparrow": -1}.get(bare(mark[0] if mark else parts[1]))
        return terms.Limit(
            self.product(), variable, self.inner(point if side else parts[2]), *filter(None, [side])
        )

    def integral(self) -> Expr:
        below, above = self.limits()
        below = split_at(below, "=")[-1]
        rest = self.stream.ahead(len(self.stream))
        for place in range(len(rest)):
            if (differential := _differential(rest[place:])) and below and above:
                self.stream = Stream(rest[place + differential :])
                variable = read_name(self.stream, lambda _: False)
                if variable and not variable.exponent:
                    body = self.inner(rest[:place]) if place else sympy.S.One
                    return terms.Integrated(body, Symbol(variable.text), self.inner(below), self.inner(above))
                break
        raise InputError(r"An integral is read as \int_a^b … dt")


def _differential(tokens: list[Token]) -> int:
    """The number of tokens in the d of dt, if they begin with one."""
    texts = [token.text for token in tokens[:5]]
    length = 1 if texts[0] == "d" else 4 if texts[1:4] == ["{", "d", "}"] and not bare(tokens[:1]) else 0
    return (
        length if texts[length:] and re.fullmatch(r"[a-z]|\\(tau|theta|lambda|alpha)", texts[length]) else 0
    )


def _is_expectation(tokens: list[Token]) -> bool:
    text = "".join(token.text for token in tokens)
    return bool(
        re.match(r"(\\mathrm\{+)?\\mathbb\{?E|\\mathrm\{?E\}?[_\[(]|E\[", text)
        or re.match(r"(\\mathrm\{+)?\\bm(\{E\}|E)[^-+*^,)]", text)
    )


def _conditioned(tokens: list[Token]) -> tuple[list[Token], list[list[Token]]]:
    """The quantity in E[x | y], and the conditions. Of an odd number of bars, the last is the condition's."""
    parts = split_at(tokens, r"\mid", "|", keep=True)
    marks = [index for index in range(1, len(parts), 2) if parts[index][0].text == r"\mid"]
    if not marks and len(parts) % 4 == 1:
        return tokens, []
    cut = marks[0] if marks else len(parts) - 2
    before, after = ([token for part in half for token in part] for half in (parts[:cut], parts[cut + 1 :]))
    return before, split_at(after, ",")


def _single(items: list[Expr]) -> Expr:
    if len(items) > 1:
        raise InputError("A list is not part of a formula")
    return items[0]


def _with_sums_extended(parts: list[Expr]) -> list[Expr]:
    """Σ_k a_k + b_k has no brackets, but the sum must reach as far as its index does."""
    for place, part in enumerate(parts):
        total = part
        while isinstance(total, Times):
            total = total.args[-1]
        if isinstance(total, terms.Summed):
            reach = max(
                (end for end in range(place, len(parts)) if _is_free(total.args[1], parts[end])),
                default=place,
            )
            if reach > place:
                wider = total.func(sympy.Add(total.args[0], *parts[place + 1 : reach + 1]), *total.args[1:])
                return [
                    *parts[:place],
                    part.xreplace({total: wider}),
                    *_with_sums_extended(parts[reach + 1 :]),
                ]
    return parts


def _is_free(index: Symbol, term: Basic) -> bool:
    is_bound = isinstance(term, terms.Binder) and term.args[1] == index
    return term == index or (not is_bound and any(_is_free(index, part) for part in term.args))


def _needs_no_brackets(value: Expr) -> bool:
    """As x, 2.5 and n/2 do not."""
    if isinstance(value, Times):
        return len(value.args) == 2 and value.args[1].is_Rational and _needs_no_brackets(value.args[0])
    return bool(value.is_Atom or isinstance(value, terms.Sub))


def _closed(value: Expr) -> Expr:
    """Marked as whole, since a script on (a(b + c)) reaches a, and one on a(b + c) may not."""
    return Times(value) if isinstance(value, terms.Applied) else value


def _inverse(value: Expr) -> Expr:
    return bounded_power(value, sympy.S.NegativeOne)


def _limit(operands: list[Expr]) -> None:
    if len(operands) > MAX_OPERANDS:
        raise InputError(f"The formula is too long: the limit is {MAX_OPERANDS} operands in a bracket")


def _with_frac(group: list[Token]) -> list[Token]:
    r"""The group, with a \over b rewritten as \frac{a}{b}."""
    parts = split_at(group, r"\over")
    if len(parts) != 2:
        return group
    return [group[0].reading(r"\frac"), *braced(parts[0], group[0]), *braced(parts[1], group[0])]
