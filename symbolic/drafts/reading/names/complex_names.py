"""The names that a draft's words suggest may be complex, each within the section that suggests it."""

from collections.abc import Iterator
from dataclasses import replace

import sympy

from sgdm.symbolic.drafts import terms
from sgdm.symbolic.drafts.chains import Block, Chain, Place, Sentence
from sgdm.symbolic.drafts.reading.names.usage import Usage
from sgdm.symbolic.drafts.reading.words import prose
from sgdm.symbolic.drafts.terms import Sub, stem, stems

_COMPLEX = r"\b(complex|imaginary|no real|non-?real|conjugate (pairs?|roots?)|unit (circle|dis[ck]))\b"
_ALL_COMPLEX = r"\b(work\w* (in|over|with)|all|every|throughout)( (?!in\b)\w+){0,3} complex\b(?! case)"
_ALL_COMPLEX += "|over the complex"
_REAL_SPECTRUM = r"\b(symmetric|hermitian|hessians?|covariances?|(semi-?)?definite|gram|real eigen\w+)\b"
_ROOTS = r"(?<!square )(?<!cube )(?<!real )(?<!positive )\b(roots?|poles?)\b|\broots? of unity"


def possibly_complex(drafts: list[Block], usage: Usage) -> dict[Place, set[str]]:
    """The names for each line. What is said before the first heading holds in every section."""
    opening = [item for draft in drafts for item in draft.items if not _is_section(item)]
    sections = [item for draft in drafts for item in draft.items if _is_section(item)]
    real = usage.kinds.declared | _ordered(usage) | _real_eigenvalues(usage.sentences)
    everywhere = _suggested(list(Block(items=opening).sentences()), usage)
    if usage.says(_ALL_COMPLEX):
        everywhere |= stems(*usage.statements) - terms.INDEX_LETTERS
    found = {side.place: everywhere - real for draft in drafts for c in draft.chains() for side in c.sides}
    for section in sections:
        sentences = list(Block(items=[section]).sentences())
        names = _suggested(sentences, usage) - real
        for place in {side.place for chain in _chains(sentences) for side in chain.sides}:
            found[place] |= names
    return found


def _is_section(item: object) -> bool:
    return isinstance(item, Block) and item.kind == "section"


def _suggested(sentences: list[Sentence], draft: Usage) -> set[str]:
    """Roots, eigenvalues of matrices that may not be symmetric, and z beside other hints."""
    here = replace(draft, sentences=sentences)
    names = here.named(_ROOTS) | here.named("fourier (coefficient|transform|mode)s?")
    if here.says(_COMPLEX) or {"z_bar", "z_star"} & stems(*draft.statements):
        subscripted = sympy.Tuple(*here.sides).atoms(Sub)
        sequences = {stem(name) for name in subscripted if not name.args[1].is_Atom}
        names |= here.named(_COMPLEX) | ({"z"} - sequences)
    if here.says(_COMPLEX) or not draft.says(_REAL_SPECTRUM):
        names |= here.named("eigenvalues?")
    return names


def _real_eigenvalues(sentences: list[Sentence]) -> set[str]:
    """The names in a sentence on the eigenvalues of a symmetric matrix."""
    real = [
        sentence
        for sentence in sentences
        if prose.says(sentence, "eigenvalue")
        and prose.says(sentence, _REAL_SPECTRUM)
        and not prose.says(sentence, _COMPLEX)
    ]
    return {name for chain in _chains(real) for side in chain.sides for name in side.names()}


def _ordered(usage: Usage) -> set[str]:
    """The names in the text's own inequalities, outside any modulus, which are therefore real."""
    formulas = (formula for s in usage.sentences for formula in s.formulas if not formula.displayed)
    links = (link for formula in formulas for chain in formula.chains for link in chain.links())
    sides = (usage.read(side) for left, sign, right in links if sign[0] in "<>" for side in (left, right))
    return set(stems(*(side for side in sides if side is not None and not side.has(terms.Bars, terms.Norm))))


def _chains(sentences: list[Sentence]) -> Iterator[Chain]:
    return Block(items=[*sentences]).chains()
