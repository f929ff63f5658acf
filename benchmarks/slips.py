"""Slips that an author might make in a step of a LaTeX draft, for `drafts.py` to plant.

The source is read here without sgdm, so that a slip can be planted in a step that sgdm cannot read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

KINDS = ("sign", "factor", "power", "index", "dropped term", "relation")

_SPELLINGS = {
    "=": "=",
    ":=": r":= \coloneqq \triangleq",
    "!=": r"\ne \neq",
    "<": r"< \lt",
    ">": r"> \gt",
    "<=": r"\le \leq \leqslant ≤",
    ">=": r"\ge \geq \geqslant ≥",
    "≈": r"\approx \simeq",
    "≪": r"\ll \lesssim",
    "≫": r"\gg \gtrsim",
    "⪯": r"\preceq \prec",
    "⪰": r"\succeq \succ",
}
_RELATIONS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_OPPOSITES = {"<": ">", "<=": ">=", "≪": "≫", "⪯": "⪰"}
_REVERSED = _OPPOSITES | {greater: less for less, greater in _OPPOSITES.items()}

_TOKEN = re.compile(
    r"(?P<skip>%[^\n]*|\s+)|\\(?:begin|end)\s*\{[^{}]*\}|\\\\(?:\[[-\d. a-z]*\])?|\$\$|:=|&&"
    r"|(?:\\(?:left|right|[bB]igg?[lr]?)(?![A-Za-z])\s*)?(?P<core>\\[A-Za-z]+|\\.|.)",
    re.DOTALL,
)
_FRACTION = re.compile(r"\\([dt]|nice)?frac")
_STACKED = re.compile(r"\\(overset|underset|stackrel)")
_MARK = re.compile(r"\\(label|tag|[hv]space|[hv]?phantom|color)")
_WORDS = re.compile(r"\\(text[a-z]*|mbox|(short)?intertext)")
_NAME = re.compile(r"\\(math[a-z]+|operatorname|bm|boldsymbol|(wide)?(hat|tilde)|bar|overline|vec|(eq)?ref)")
_SPACE = re.compile(r"&|~|\\([,;:! ]|q?quad|nonumber|notag|qedhere|displaystyle|limits)|\\(left|right)\s*\.")
_END = re.compile(
    r"[,.;]|\$+|&&|\\[\])]|\\end\s*\{.*|\\(forall|in|to|implies|iff|(Long)?[Rr]ightarrow)", re.DOTALL
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}", r"\langle": r"\rangle"}
_CLOSERS |= {r"\lVert": r"\rVert", r"\lvert": r"\rvert", r"\lceil": r"\rceil", r"\lfloor": r"\rfloor"}
_CLOSERS |= {bar: bar for bar in (r"\|", r"\Vert", "|", r"\vert")}
_INDEX = re.compile(r"[_^]\s*\{?\s*(\(?)([jknstKNT])\s*([-+]\s*1)?(\)?)\s*\}?")
_POWER = re.compile(r"\^\s*\{?([2-9])\}?")
_INNER_PRODUCT = re.compile(r"\\(langle|top|inner|ip|dotp|trp)|\^\{?T")
_ORDER = re.compile(r"O\}?\s*(\\left|\\[bB]ig+l?)?\(|\\bigO")


@dataclass(frozen=True)
class Slip:
    """It puts ``text`` in place of ``source[start:end]``."""

    kind: str
    start: int
    end: int
    text: str

    def planted(self, source: str) -> str:
        lost_lines = "%\n" * source.count("\n", self.start, self.end)
        return source[: self.start] + self.text + lost_lines + source[self.end :]


@dataclass(frozen=True)
class Piece:
    """A token, or a bracket or a fraction with its ``parts``. ``role`` is its opening, or what it is."""

    role: str
    start: int
    end: int
    parts: tuple["Piece", ...] = ()


@dataclass(frozen=True)
class Relation:
    """A sign of a formula, and the pieces of the side after it."""

    sign: Piece
    side: tuple[Piece, ...]
    is_inline: bool

    @property
    def name(self) -> str:
        """As sgdm reports it."""
        return _RELATIONS[self.sign.role]


def line_of(source: str, position: int) -> int:
    return source.count("\n", 0, position) + 1


def relations(source: str) -> Iterator[Relation]:
    """All that have a right side, other than those in scripts, words and comments."""
    reader, is_inline = _Reader(source), False
    while token := reader.token():
        if token.role == "$":
            is_inline = not is_inline
        elif token.role in _RELATIONS and (side := reader.side()):
            yield Relation(token, side, is_inline)


class _Reader:
    def __init__(self, source: str) -> None:
        self.source, self.position = source, 0

    def plain_token(self) -> Piece | None:
        while match := _TOKEN.match(self.source, self.position):
            self.position = match.end()
            if match["skip"] is None:
                role = "space" if _SPACE.fullmatch(match[0]) else match["core"] or match[0]
                return Piece(role, *match.span())
        return None

    def argument(self) -> list[Piece]:
        """As in TeX: a group in braces, or else one token."""
        tokens, depth = list[Piece](), 0
        while (depth or not tokens) and (token := self.plain_token()):
            tokens.append(token)
            depth += (token.role == "{") - (token.role == "}")
        return tokens

    def token(self) -> Piece | None:
        """A script, a label, or a name in a font is one token."""
        token = self.plain_token()
        if token is None:
            return None
        if _STACKED.fullmatch(token.role):
            self.argument()
            signs = [part for part in self.argument() if part.role in _RELATIONS]
            return signs[0] if signs else Piece("name", token.start, self.position)
        if token.role in ("_", "^"):
            script = self.argument()
            if len(script) == 1 and (_NAME.fullmatch(script[0].role) or _WORDS.fullmatch(script[0].role)):
                self.argument()
            return Piece("script", token.start, self.position)
        for role, pattern in (("space", _MARK), ("words", _WORDS), ("name", _NAME)):
            if pattern.fullmatch(token.role):
                argument = [part.role for part in self.argument()]
                if argument == ["*"]:
                    self.argument()
                is_name = role == "words" and re.fullmatch(r"\\\w+\{\w+\}", self.text_from(token))
                return Piece("name" if is_name else role, token.start, self.position)
        return token

    def text_from(self, piece: Piece) -> str:
        return self.source[piece.start : self.position]

    def next_role(self) -> str:
        """That of the next token which is no space. It is not taken."""
        start = self.position
        while (token := self.token()) and token.role == "space":
            pass
        self.position = start
        return token.role if token else "$"

    def side(self, closer: str = "") -> tuple[Piece, ...]:
        """The pieces up to the end of a side or, inside a bracket, up to any closing bracket."""
        pieces: list[Piece] = []
        while True:
            start, token = self.position, self.token()
            if token is None or self.ends(token, closer, pieces):
                self.position = start
                return tuple(pieces)
            if token.role != "space" and not token.role.startswith("\\\\"):
                pieces.append(self.whole(token))

    def ends(self, token: Piece, closer: str, before: list[Piece]) -> bool:
        role = token.role
        if role == closer or (role in _CLOSERS.values() and role not in _CLOSERS):
            return True
        if closer:
            return role in ("$", "$$", r"\]") or role.startswith(r"\end")
        is_row_end = role.startswith("\\\\")
        if is_row_end or (role == "space" and self.text_from(token).endswith("quad")):
            operators = ("+", "-", r"\cdot", r"\times")
            return bool(before) and before[-1].role not in operators and self.next_role() not in operators
        return role in _RELATIONS or role == "words" or bool(_END.fullmatch(role))

    def whole(self, token: Piece) -> Piece:
        """The piece that begins with this token."""
        if _FRACTION.fullmatch(token.role):
            parts = self.fraction_part(), self.fraction_part()
            return Piece("fraction", token.start, self.position, parts)
        if token.role.isdigit():
            digits = re.compile(r"\d+(\.\d+)?").match(self.source, token.start)
            self.position = digits.end() if digits else self.position
            return Piece("number", token.start, self.position)
        if token.role not in _CLOSERS:
            return token
        inside = self.side(_CLOSERS[token.role])
        if self.next_role() == _CLOSERS[token.role]:
            while (closing := self.token()) and closing.role == "space":
                pass
        return Piece(token.role, token.start, self.position, inside)

    def fraction_part(self) -> Piece:
        token = self.token() or Piece("{", self.position, self.position)
        if token.role == "{":
            return self.whole(token)
        only = Piece("number", token.start, token.end) if token.role.isdigit() else token
        return Piece("unbraced", token.start, token.end, (only,))


def slips_in(source: str, relation: Relation) -> list[Slip]:
    """Every slip of the step, but for those that seem only to weaken an inequality."""
    name = relation.name
    looser = 1 if name in _OPPOSITES else -1 if name in _REVERSED else 0
    found = list(_in_sum(source, relation.side, looser, takes_factor=True))
    if _ORDER.search(source, relation.side[0].start, relation.side[-1].end):
        found = [slip for slip in found if slip.kind not in ("factor", "sign")]
    if name in _REVERSED:
        opposite = _SPELLINGS[_REVERSED[name]].split()[0]
        found.append(Slip("relation", relation.sign.start, relation.sign.end, opposite + " "))
    return found


def _in_sum(source: str, pieces: tuple[Piece, ...], looser: int, *, takes_factor: bool) -> Iterator[Slip]:
    """``looser`` is 1 if a larger sum weakens the step, -1 if a smaller one does, and 0 if that is unknown.

    A term without an inner product is taken to be positive.
    """
    starts = [i for i, piece in enumerate(pieces) if i == 0 or piece.role in ("+", "-", ",")]
    terms = [pieces[start:end] for start, end in pairwise([*starts, len(pieces)])]
    for term in terms:
        sign = term[0] if term[0].role in ("+", "-") else None
        factors = term[1:] if sign or term[0].role == "," else term
        if not factors:
            continue
        start, end = factors[0].start, factors[-1].end
        is_negative = sign is not None and sign.role == "-"
        effect = 0 if _INNER_PRODUCT.search(source, start, end) else -looser if is_negative else looser
        if sign and effect >= 0:
            yield Slip("sign", sign.start, sign.end, "+" if is_negative else "-")
            if term is not terms[0] and _can_be_cut(source[sign.start : end]):
                yield Slip("dropped term", sign.start, end, "")
        if (takes_factor or sign) and factors[0].role not in ("number", "fraction", r"\infty"):
            yield Slip("factor", start, start, r"\frac{1}{2}" if effect > 0 else "2")
        for place, piece in enumerate(factors):
            is_divisor = place > 0 and factors[place - 1].role == "/"
            yield from _in_factor(source, piece, -effect if is_divisor else effect)


def _can_be_cut(text: str) -> bool:
    """Whether the rest is still valid LaTeX."""
    return "\\\\" not in text and "&" not in text and text.count(r"\left") == text.count(r"\right")


def _in_factor(source: str, piece: Piece, looser: int) -> Iterator[Slip]:
    text = source[piece.start : piece.end]
    if piece.role == "number" and text.isdigit() and int(text) > (looser > 0):
        yield Slip("factor", piece.start, piece.end, str(int(text) // 2 if looser > 0 else 2 * int(text)))
    elif piece.role == "script":
        yield from _in_script(text, piece)
    elif piece.role == "fraction":
        for part, effect in zip(piece.parts, (looser, -looser), strict=True):
            for slip in _in_sum(source, part.parts, effect, takes_factor=True):
                yield _braced(source, slip, part) if part.role == "unbraced" else slip
    elif piece.parts:
        yield from _in_sum(source, piece.parts, looser if piece.role in "([" else 0, takes_factor=False)


def _braced(source: str, slip: Slip, part: Piece) -> Slip:
    text = source[part.start : slip.start] + slip.text + source[slip.end : part.end]
    return Slip(slip.kind, part.start, part.end, f"{{{text}}}")


def _in_script(text: str, piece: Piece) -> Iterator[Slip]:
    if power := _POWER.fullmatch(text):
        lower = int(power[1]) - 1
        yield Slip("power", piece.start, piece.end, f"^{{{lower}}}" if lower > 1 else " ")
    elif index := _INDEX.fullmatch(text):
        opening, letter, shift, closing = index.groups()
        if shift or text[0] + letter != "^T":  # That is a transpose.
            shifted = letter if shift else letter + "+1"
            yield Slip("index", piece.start, piece.end, f"{text[0]}{{{opening}{shifted}{closing}}}")
