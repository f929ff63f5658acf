"""Reading a data matrix and its targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from sgdm.files.binary import ArrayTable, ParquetTable, load_npy, load_npz, reading
from sgdm.files.delimited import Layout, TextTable, read_lines
from sgdm.files.formats import PARQUET, count_rows, ending, open_list
from sgdm.files.svmlight import is_svmlight, read_svmlight
from sgdm.files.table import Column, Table
from sgdm.numeric.data.row_labels import labels_rows
from sgdm.symbolic.errors import InputError

_TARGET_NAMES = r"y|b|targets?|labels?|class|response|outcome"


@dataclass(frozen=True)
class DataFile:
    """``matrix`` is ready for `LeastSquares`. ``notes`` say what was skipped or assumed."""

    matrix: Any
    targets: NDArray[np.float64] | None
    notes: tuple[str, ...]


def read_data(
    path: str | Path,
    *,
    target: Column | None = None,
    targets: str | Path | None = None,
    drop: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_lines: int = 0,
) -> DataFile:
    """A matrix with one sample in each row, from text, Parquet, .npy, .npz, .mtx or svmlight.

    ``target`` is the column that holds b: of the file ``targets`` if there is one, else of this file.
    Columns go by name, or by number from 1. ``keep`` names features that only look like row numbers.
    """
    path, layout = Path(path), Layout(separator, decimal, header, skip_lines)
    own_target = target if targets is None else None
    source, included, own_target = _open(path, layout, own_target)
    if isinstance(source, Table):
        found = _split(source, own_target, drop, keep, has_targets=bool(targets) or included is not None)
    elif own_target is not None or drop or keep:
        raise InputError(f"{path} is sparse, so its columns cannot be picked; give b with --targets FILE.")
    else:
        found = DataFile(source, None, ())
    rows = found.matrix.shape[0]
    if targets is not None:
        values, notes = read_vector(targets, rows, f"rows in {path}", column=target, layout=layout)
        return DataFile(found.matrix, values, found.notes + notes)
    if included is None or found.targets is not None:
        return found
    if included.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{path} has {rows:,} rows but targets of shape {included.shape}; give one per row.")
    return replace(found, targets=ArrayTable(path, included).numbers([0])[:, 0])


def read_vector(
    path: str | Path, length: int, counted: str, *, column: Column | None = None, layout: Layout
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """Exactly ``length`` numbers, and notes. ``layout`` is the matrix's, and applies where it fits."""
    table = open_list(Path(path), Layout(decimal=layout.decimal), may_be_numbered=False)
    notes = table.notes
    columns = [index for index in range(table.width) if index not in table.unnamed_index()]
    if column is not None:
        columns = [table.find(column)]
    elif len(columns) > 1 and count_rows(table) > 1:
        raise InputError(f"{path} has {table.listing()}; keep one, or choose the targets with --target.")
    elif table.unnamed_index():
        notes += (_left_out_index(table),)
    values = table.numbers(columns).ravel()
    may_have_header = isinstance(table, TextTable) and not table.names and len(values) == length + 1
    if may_have_header and layout.header:
        return values[1:], notes
    if len(values) != length:
        cure = "If its first line is a header, pass --header." if may_have_header else "They must match."
        raise InputError(f"{path} has {len(values):,} values, but there are {length:,} {counted}. {cure}")
    return values, notes


def _open(
    path: Path, layout: Layout, target: Column | None
) -> tuple[Any, NDArray[Any] | None, Column | None]:
    """A table or a sparse matrix, the targets that are stored apart from it, and the column still to find."""
    suffix = ending(path)
    if suffix == ".npy":
        return ArrayTable(path, load_npy(path)), None, target
    if suffix == ".npz":
        return _open_archive(path, target)
    if suffix in PARQUET:
        return ParquetTable(path), None, target
    if suffix == ".mtx":
        with reading(path, "a Matrix Market file"):
            return scipy.io.mmread(path), None, target
    lines = read_lines(path)
    if is_svmlight(lines):
        return *read_svmlight(path, lines), target
    return TextTable(path, lines, layout), None, target


def _open_archive(path: Path, target: Column | None) -> tuple[Any, NDArray[Any] | None, Column | None]:
    arrays = load_npz(path)
    if {"format", "shape", "data"} <= arrays.keys():
        with reading(path, "a SciPy sparse matrix"):
            return scipy.sparse.load_npz(path), None, target
    included = arrays.pop(str(target), None)
    if included is not None:
        target = None
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    matrices = matrices or [name for name, array in arrays.items() if array.ndim == 2]
    others = [name for name in arrays if name not in matrices]
    if len(matrices) != 1 or (len(others) > 1 and included is None and target is None):
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "no arrays"
        raise InputError(
            f"{path} holds {listed}. It needs exactly one matrix; among several vectors, --target names b."
        )
    if included is None and len(others) == 1:
        included = arrays[others[0]]
    table = ArrayTable(path, arrays[matrices[0]])
    if included is not None and others and arrays[others[0]] is included and target is None:
        table.notes += () if others[0] in ("b", "y") else (f"{path}: {others[0]!r} is read as the targets.",)
    return table, included, target


def _split(
    table: Table, target: Column | None, drop: Sequence[Column], keep: Sequence[Column], *, has_targets: bool
) -> DataFile:
    """The features and the target column."""
    notes = list(table.notes)
    kept, left_out = {table.find(name) for name in keep}, {table.find(name) for name in drop}
    chosen = [] if target is None else [table.find(target)]
    if chosen and str(target) == str(chosen[0] + 1) != table.name(chosen[0]) and chosen[0] < table.width - 1:
        notes.append(f"{table.path}: the targets are column {target} of {table.width}, counting from 1.")
    if index := set(table.unnamed_index()) - kept - left_out - set(chosen):
        _require_labels(table)
        left_out |= index
        notes.append(_left_out_index(table))
    features = [column for column in range(table.width) if column not in left_out and column not in chosen]
    if not features:
        raise InputError(f"{table.path} has no column left for the features; it has {table.listing()}.")
    if not (chosen or has_targets) and (likely := set(table.named(_TARGET_NAMES)) & set(features) - kept):
        label = table.label(max(likely))
        notes.append(f"{table.path}: column {label} is read as a feature. If it is b, pass --target {label}.")

    if isinstance(table, ArrayTable):  # it may be larger than memory
        whole = len(features) == table.width
        matrix: Any = table.array if whole else _ColumnSubset(table.array, features)
        targets = table.numbers(chosen)[:, 0] if chosen else None
        suspects = {features[0]: table.numbers(features[:1])[:, 0]}
    else:
        numbers = table.numbers(features + chosen)
        matrix, targets = numbers[:, : len(features)], numbers[:, -1].copy() if chosen else None
        suspects = dict(zip(features, matrix.T, strict=True))
    for column, values in suspects.items():
        if column not in kept and labels_rows(table.name(column), values):
            label = table.label(column)
            raise InputError(
                f"{table.path}, column {label} looks like a row index. Leave it out with --drop {label}, "
                f"or pass --keep {label} if it is a feature."
            )
    return DataFile(matrix, targets, tuple(notes))


def _require_labels(table: Table) -> None:
    """A first column with no name is an index, unless its numbers could be measurements."""
    try:
        values = table.numbers([0])[:, 0]
    except InputError:
        return
    if not labels_rows("index", values):
        raise InputError(
            f"{table.path}, column 1 has no name, as a row index has none, but its values do not look like "
            "one. Pass --keep 1 if it is a feature, or --drop 1."
        )


def _left_out_index(table: Table) -> str:
    return f"{table.path}: left out column 1, which has no name, as a row index."


class _ColumnSubset:
    """Some columns of a memory-mapped matrix, read a block of rows at a time."""

    def __init__(self, array: NDArray[Any], columns: list[int]) -> None:
        self._array, self._columns = array, columns
        self.shape, self.dtype = (len(array), len(columns)), array.dtype

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        return self._array[rows][:, self._columns]
