"""Which reader a file gets."""

import re
from pathlib import Path

from sgdm.files.binary import ArrayTable, ParquetTable, load_npy, load_npz
from sgdm.files.delimited import Layout, TextTable, read_lines
from sgdm.files.table import Table
from sgdm.symbolic.errors import InputError

PARQUET = (".parquet", ".pq")

_EXPORT_FIRST = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook; save the sheet as CSV"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zip"), "compressed; unpack it"),
    **dict.fromkeys((".pt", ".pth", ".pkl", ".mat", ".h5"), "in a format that is not read; use numpy.save"),
}


def ending(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in _EXPORT_FIRST:
        raise InputError(f"{path} is {_EXPORT_FIRST[suffix]}.")
    return suffix


def open_list(path: Path, layout: Layout, *, may_be_numbered: bool = True) -> Table:
    """A file that should hold a list of numbers, perhaps as one column of several."""
    suffix = ending(path)
    if suffix == ".npy":
        return ArrayTable(path, load_npy(path))
    if suffix in PARQUET:
        return ParquetTable(path)
    if suffix == ".npz":
        arrays = load_npz(path)
        if len(arrays) != 1:
            raise InputError(f"{path} holds the arrays {', '.join(arrays)}; save the one you mean as .npy.")
        return ArrayTable(path, *arrays.values())
    lines = read_lines(path)
    if printed := _printed_list(lines):
        return TextTable(path, printed, Layout(header=False, decimal="."))
    return TextTable(path, lines, layout, may_be_numbered=may_be_numbered)


def _printed_list(lines: list[str]) -> list[str] | None:
    """A list as Python, NumPy, JSON or Mathematica prints it, turned into a table of one row."""
    if not lines or not re.match(r"\s*(array\(|tensor\()?[\[{]", lines[0]):
        return None
    inside = re.fullmatch(r"\s*(?:\w+\()?[\[{]([^\[\]{};]*)[\]}]\)?\s*", "".join(lines))
    return [re.sub(r"\s*,\s*|\s+", ";", inside[1].strip()) + ";"] if inside else None


def count_rows(table: Table) -> int:
    return len(table.numbers([]))
