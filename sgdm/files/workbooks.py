"""A spreadsheet's sheet as lines of text, so that its titles, header and cells are judged as a CSV's are."""

from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile, is_zipfile

from sgdm.files import cells
from sgdm.files.binary import reading
from sgdm.files.compression import require_small
from sgdm.symbolic.errors import InputError


def read_workbook(path: Path, file: IO[bytes]) -> list[str]:
    """A line for each row of the one sheet that holds numbers."""
    from python_calamine import load_workbook

    with reading(path, "a workbook"):
        if is_zipfile(file):
            with ZipFile(file) as archive:
                require_small(path, sum(member.file_size for member in archive.infolist()))
        file.seek(0)
        book = load_workbook(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    candidates = [name for name in filled if _has_numbers(sheets[name])] or filled
    if len(candidates) > 1:
        raise InputError(
            f"{path} has tables in the sheets {', '.join(map(repr, candidates))}. "
            "Save the one you mean as CSV, or in a workbook of its own."
        )
    return ["\t".join(map(_spelt, row)) + "\n" for name in candidates for row in sheets[name]]


def _has_numbers(rows: list[list[Any]]) -> bool:
    return any(cells.is_number(str(cell)) for row in rows for cell in row)


def _spelt(cell: object) -> str:
    if isinstance(cell, int | float):
        return repr(cell).removesuffix(".0")
    text = " ".join(str(cell).split()).replace('"', '""')
    return f'"{text}"' if text else ""
