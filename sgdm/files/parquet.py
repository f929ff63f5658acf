"""A Parquet file, or a folder of them."""

import math
import re
from collections.abc import Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgdm.files import cells
from sgdm.files.binary import finite, reading
from sgdm.files.compression import unpacked
from sgdm.files.table import FOR_LABELS, Table
from sgdm.symbolic.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
_FLOAT_BYTES = {"halffloat": 2, "float": 4}


class ParquetTable(Table):
    """With ``named_index``, an index that pandas saved under a name is a column like any other."""

    def __init__(self, path: Path, *, named_index: bool = False) -> None:
        table = _read(path)
        if not table.num_rows:
            raise InputError(f"{path} has no rows; export it again.")
        saved_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        index = [name for name in saved_index if name in table.column_names]
        if named_index:
            index = [name for name in index if name.startswith("__")]
            for span in saved_index:  # Of evenly spaced labels, pandas saves only the range.
                if isinstance(span, dict) and span["name"] and span["name"] not in table.column_names:
                    labels = np.arange(span["start"], span["stop"], span["step"])
                    with reading(path, "a Parquet table"):
                        table = table.append_column(str(span["name"]), [labels])
        self._table = table.drop_columns(index)
        notes = [f"{path}: left out {name!r}, the index that pandas saved." for name in index]
        names = [name.strip() for name in self._table.column_names]
        super().__init__(path, len(names), names, notes)

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        matrix = np.empty((self._table.num_rows, len(columns)))
        for place, column in enumerate(columns):
            matrix[:, place] = self.with_gaps(column)
        return finite(self, matrix, columns)

    def with_gaps(self, column: int) -> NDArray[np.float64]:
        from pyarrow import types

        kinds = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        values = self._table.column(column)
        if not any(is_kind(values.type) for is_kind in kinds):
            raise InputError(
                f"{self.path}, column {self.label(column)} holds {values.type}, not numbers. "
                f"Convert it, or leave it out with --drop {self.label(column)}. {FOR_LABELS}"
            )
        return np.asarray(values.cast("float64", safe=False).to_numpy())

    def as_typed(self, columns: Sequence[int]) -> NDArray[Any]:
        sizes = [_FLOAT_BYTES.get(str(self._table.column(column).type), 8) for column in columns]
        return self.numbers(columns).astype(f"f{max(sizes)}").ravel()

    def labels(self, column: int) -> list[float | str]:
        values = self._table.column(column).to_pylist()
        for row, value in enumerate(values, 1):
            if not isinstance(value, str | Real) or value in ("", math.inf, -math.inf) or value != value:
                raise InputError(
                    f"{self.path}, row {row}, column {self.label(column)} holds {value!r:.40}, but a label "
                    "is a number or text. Correct it or remove the row."
                )
        return [cells.label(value, ".") if isinstance(value, str) else float(value) for value in values]


def _read(path: Path) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f'Reading {path} as Parquet needs PyArrow: pip install "pyarrow>=16"') from None
    if path.is_dir():
        return _read_folder(path)
    with reading(path, "a Parquet file"), unpacked(path) as file:
        return pyarrow.parquet.ParquetFile(file).read()


def _read_folder(folder: Path) -> Any:
    """The rows of all its Parquet files. A subfolder such as year=2020 gives them a column."""
    import pyarrow.dataset

    parts = sorted((str(path) for path in folder.rglob("*") if _is_part(path, folder)), key=_natural_order)
    if not parts:
        raise InputError(f"{folder} is a folder with no .parquet file in it; name the file to read.")
    with reading(folder, "a Parquet table"):
        opened = partial(pyarrow.dataset.dataset, parts, partitioning="hive", partition_base_dir=str(folder))
        dataset = opened()
        schemas = [part.physical_schema for part in dataset.get_fragments()]
        for part, schema in zip(parts, schemas, strict=True):
            if odd := set(schema.names) ^ set(schemas[0].names):
                raise InputError(
                    f"Only one of {parts[0]} and {part} has the column {min(odd)!r}. "
                    "Keep only the parts of one table in the folder."
                )
        # PyArrow would take the first part's types, though its whole numbers may be floats in the next.
        common = pyarrow.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
        return opened(schema=common).to_table()


def _is_part(path: Path, folder: Path) -> bool:
    """Spark keeps its bookkeeping under names that start with a dot or an underscore."""
    is_hidden = any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    return path.suffix.lower() in PARQUET_SUFFIXES and path.is_file() and not is_hidden


def _natural_order(name: str) -> list[str | int]:
    """Dask writes part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]
