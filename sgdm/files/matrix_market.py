"""Matrix Market files. SciPy's reader gets only plain entries: it takes 1,5 for 1, and others crash it."""

import io
import re
from bisect import bisect_left
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from sgdm.numeric.arithmetic.numbers import Floats
from sgdm.symbolic.errors import InputError

BANNER = re.compile(r"\s*%+\s*MatrixMarket\s+(matrix|vector)", re.I)
_KIND = re.compile(
    r"%+ ?matrixmarket matrix (array(?! pattern)|coordinate) (real|double|(?:unsigned-)?integer|pattern) "
    r"(general|symmetric|skew-symmetric|hermitian)\b"
)
_SIZE = re.compile(r"(0*[1-9]\d{0,7}) (0*[1-9]\d{0,7})(?: (\d{1,18}))?")
_PLAIN_PLACE = r"[0-9]{1,8}+[ \t]++[0-9]{1,8}+"
_PLAIN_VALUE = r"-?+(?:[0-9]++\.?+|\.[0-9])[0-9]*+(?:[eE][-+]?+[0-9]{1,3}+)?+"


def read_matrix_market(path: Path, stream: TextIO) -> Any:
    """A dense or a sparse array, as the banner says."""
    from scipy.sparse import coo_array

    tidied = ((at, _tidy(line)) for at, line in enumerate(iter(stream.readline, ""), 1) if line.strip())
    if not (kind := _KIND.match(next(tidied, (0, ""))[1])):
        example = "%%MatrixMarket matrix coordinate real general"
        raise InputError(f"{path} is not a Matrix Market file of real numbers, which starts as in {example}.")
    is_dense, is_mirrored, is_skew = kind[1] == "array", kind[3] != "general", "skew" in kind[3]
    size_line, size_text = next(((at, line) for at, line in tidied if not line.startswith("%")), (0, ""))
    size = _SIZE.fullmatch(size_text)
    if not size or is_dense == bool(size[3]) or (is_mirrored and size[1] != size[2]):
        due = "rows and columns, each from 1 to 99,999,999" + ", then of entries" * (not is_dense)
        raise InputError(f"{path} must first give the numbers of {due}. A symmetric matrix must be square.")
    n, d = int(size[1]), int(size[2])
    count = int(size[3] or (n * (n + 1) // 2 - n * is_skew if is_mirrored else n * d))
    bounds = () if is_dense else (n, d)
    body = stream.read()
    entries = _plain_entries(body, bounds, kind[2])
    if entries is None:
        entries = _entries_by_line(path, body, size_line + 1, bounds, kind[2])
    if len(entries) != count:
        raise InputError(f"{path} announces {count:,} entries but has {len(entries):,}. Save it again.")
    if is_dense and not is_mirrored:
        return entries.reshape(d, n).T
    places = np.triu_indices(n, is_skew)[::-1] if is_dense else entries[:, :2].T.astype(int) - 1
    matrix = coo_array((entries[:, -1], (places[0], places[1])), shape=(n, d))
    if is_mirrored:
        mirror = coo_array((matrix.data * (matrix.row != matrix.col), (matrix.col, matrix.row)), shape=(n, d))
        if matrix.multiply(mirror).count_nonzero() or (is_skew and matrix.diagonal().any()):
            raise InputError(f"{path} is {kind[3]} but gives more than one triangle. Call it general.")
        matrix = matrix - mirror if is_skew else matrix + mirror
    return matrix.toarray() if is_dense else matrix


def _tidy(line: str) -> str:
    return " ".join(line.lower().split()).partition(" %")[0]


def _plain_entries(body: str, bounds: tuple[int, ...], field: str) -> Floats | None:
    """The `_entries` by SciPy's fast reader. None unless every line is sound and written in the usual way."""
    from scipy.io import mmread

    body = body.rstrip() + "\n"
    fields = [_PLAIN_PLACE] if bounds else []
    if field != "pattern":
        fields.append(_PLAIN_VALUE)
    line = r"[ \t]++".join(fields)
    if not re.fullmatch(rf"(?: *+{line} *+\n)++", body):
        return None
    count, kind = body.count("\n"), "pattern" if field == "pattern" else "real"
    if bounds:
        head = f"%%MatrixMarket matrix coordinate {kind} general\n{bounds[0]} {bounds[1]} {count}\n"
    else:
        head = f"%%MatrixMarket matrix array real general\n{count} 1\n"
    try:
        read: Any = mmread(io.BytesIO((head + body).encode()), spmatrix=False)
    except (ValueError, OverflowError):
        return None
    table = np.array([read.row + 1, read.col + 1, read.data]).T if bounds else read
    return table if _is_in_range(table[:, -1], field) else None


def _entries_by_line(path: Path, body: str, first_line: int, bounds: tuple[int, ...], field: str) -> Floats:
    """The `_entries` in any spelling, or a refusal that names the first line at fault."""
    tidied = ((at, _tidy(line)) for at, line in enumerate(body.split("\n"), first_line))
    numbered = [(at, line) for at, line in tidied if line and not line.startswith("%")]
    implied = " 1" if field == "pattern" else ""
    spelt = [line.replace("d", "e") + implied for _, line in numbered]
    if (entries := _entries(spelt, bounds, field)) is not None:
        return entries
    first = bisect_left(
        range(len(spelt)), True, key=lambda i: _entries(spelt[: i + 1], bounds, field) is None
    )
    due = ["a place in the matrix"] if bounds else []
    if not implied:
        due.append("one number")
    at, line = numbered[first]
    raise InputError(
        f"{path}, line {at} ({line[:40]!r}) must hold {' and '.join(due)}, with no comma or overflow."
    )


def _entries(lines: list[str], bounds: tuple[int, ...], field: str) -> Floats | None:
    """The row and column, if there are ``bounds`` for them, and the value. None if any line is at fault."""
    try:
        table = np.loadtxt(lines, comments=None, ndmin=2) if lines else np.empty((0, len(bounds) + 1))
    except ValueError:
        return None
    places = table[:, :-1]
    is_placed = places.shape[1] == len(bounds) and (places == places.round().clip(1, bounds)).all()
    return table if is_placed and _is_in_range(table[:, -1], field) else None


def _is_in_range(values: Floats, field: str) -> bool:
    return bool((abs(values) < (2**64 if "integer" in field else np.inf)).all())
