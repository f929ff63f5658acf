"""Files as people save them give the clean result, or a message that names the cause."""

import inspect
import subprocess
import sys
from dataclasses import fields
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import typer
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

from sgdm import InputError
from sgdm.cli.file_options import FileOptions, load_data, load_eigenvalues
from sgdm.files.data import read_data
from sgdm.files.eigenvalues import read_eigenvalues

A = np.array([[2.5, -1], [0.25, 3], [7, 1200.5], [4, 0], [1, 2]])
B = np.array([1, 0, 0.5, 2, -3])
CLEAN = "u,v,y\n2.5,-1,1\n0.25,3,0\n7,1200.5,0.5\n4,0,2\n1,2,-3\n"
BODY = CLEAN.partition("\n")[2]
FRAME = pd.DataFrame({"u": A[:, 0], "v": A[:, 1], "y": B})


def assert_clean(file):
    matrix = file.matrix.toarray() if scipy.sparse.issparse(file.matrix) else file.matrix[0:5]
    np.testing.assert_array_equal(matrix, A)
    np.testing.assert_array_equal(file.targets, B)


SILENT_LAYOUTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "starts at B2": ",,,\n" + "".join(f",{line}\n" for line in CLEAN.split()),
    "empty rows": CLEAN.replace("\n4", "\n\n  \n,,\n4") + ",,\n\n",
    "capitals": CLEAN.replace("u,v,y", "U,V,Y "),
    "wrapped name": CLEAN.replace("u,", '"mass\n(kg)",'),
    "minus signs": CLEAN.replace("-", "−"),
    "fractions": CLEAN.replace("0.25", "1/4"),
    "savetxt header": "# " + CLEAN,
    "comments": "# made on a Tuesday, 3\n" + CLEAN.replace("\n4", "\n# batch 2\n4"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown-like bars": CLEAN.replace(",", "|"),
}


@pytest.mark.parametrize("layout", SILENT_LAYOUTS)
def test_ordinary_layouts_read_alike(write, layout):
    file = read_data(write(SILENT_LAYOUTS[layout]), target="y")
    assert_clean(file)
    assert file.notes == ()


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("Results of 2024\n\n" + CLEAN, "Results of 2024"),
        ("Results,,\nRows,5,\n,,\n" + CLEAN, "Rows,5"),
        ("My data\n" + BODY.replace(",", " "), "My data"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "sep=;"),
        ("u,v,y\nkg,kg,m\n" + BODY, "kg,kg,m"),
        ("inputs,,output\n" + CLEAN, "inputs"),
        (FRAME.to_csv(), "row index"),
        (FRAME.set_axis(list("abcde")).to_csv(), "row index"),
        ('"u" "v" "y"\n' + FRAME.set_axis(range(1, 6)).to_csv(sep=" ", header=False), "row index"),
    ],
)
def test_what_is_skipped_is_reported(write, text, noted):
    file = read_data(write(text), target=-1)
    assert_clean(file)
    assert noted in " ".join(file.notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("u,v,y\n", "no rows of numbers"),
        (CLEAN.replace("0.25", ""), "line 3, column 'u' has a missing value"),
        (CLEAN.replace("2.5", "NaN"), "line 2, column 'u' has a missing value"),
        (CLEAN.replace("2.5", "#DIV/0!"), "line 2, column 'u' has a missing value"),
        (CLEAN.replace("2,-3", "2,"), "line 6, column 'y' has a missing value"),
        (CLEAN.replace("0.25", "1e999"), "not a finite number"),
        (CLEAN.replace("0.25", "1/0"), "not a finite number"),
        (CLEAN.replace("0.25", "O.25"), "line 3, column 'u' holds the text 'O.25'"),
        (CLEAN.replace("1200.5", '"1,200.5"'), "thousands"),
        (CLEAN.replace("1200.5", "1,200.5"), "line 4 has 4 fields"),
        (CLEAN.replace("2,-3", "2"), "line 6 has 2 fields"),
        (CLEAN + "Source: a survey\n", "line 7 has 1 field"),
        (CLEAN + "Total,5,6\n", "line 7, column 'u' holds the text 'Total'"),
        (CLEAN + CLEAN, "line 7, column 'u' holds the text 'u'"),
        (BODY.replace("2.5", "2.S"), "line 1 .* could be column names or values"),
        ("0,1,2\n" + BODY, "--header or --no-header"),
        ("a;b\n1,234;2\n5,678;3\n", "--decimal"),
        ("a;b\n1,5;2.5\n", "one mark throughout"),
        (FRAME.assign(city=list("abcde")).to_csv(index=False), "--drop 'city'"),
        (FRAME.rename_axis("n").to_csv(), "'n' looks like a row index"),
        (FRAME.assign(ID=[9, 4, 70, 2, 5]).to_csv(index=False), "'ID' looks like a row index"),
        (FRAME.to_csv(header=False), "column 1 looks like a row index"),
        (CLEAN.replace("u,", ","), "column 1 has no name"),
        (bytes(range(256)), "not text in UTF-8"),
    ],
)
def test_faults_are_named(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_data(write(text))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,1,2\n" + BODY, {"header": True, "target": "2"}),
        (pd.DataFrame(FRAME.to_numpy()).to_csv(), {"target": "2"}),
        (BODY, {"target": -1}),
        (BODY, {"target": "3"}),
        ("5,2\n" + BODY, {"skip_lines": 1, "target": 3}),
        (CLEAN.replace(",", " ").replace(".", ","), {"decimal": ",", "target": "y"}),
        (CLEAN.replace(",", ":"), {"separator": ":", "target": "y"}),
        (FRAME.assign(city="Oslo, Norway").to_csv(index=False), {"drop": ["City"], "target": "y"}),
        (FRAME.rename_axis("n").to_csv(), {"drop": ["n"], "target": "y"}),
    ],
)
def test_options_settle_what_is_ambiguous(write, text, options):
    assert_clean(read_data(write(text), **options))


def test_a_counting_feature_can_be_kept(write):
    file = read_data(write(FRAME.rename_axis("n").to_csv()), target="y", keep=["n"])
    np.testing.assert_array_equal(file.matrix[:, 0], range(5))


def test_doubtful_targets_are_pointed_out(write):
    assert "--target 'y'" in read_data(write(CLEAN)).notes[0]
    assert "column 2 of 3, counting from 1" in read_data(write(BODY), target=2).notes[0]
    with pytest.raises(InputError, match="Did you mean price"):
        read_data(write(CLEAN.replace("y", "price")), target="prize")
    with pytest.raises(InputError, match="1 is the first"):
        read_data(write(BODY), target=0)


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("a.npy", lambda path: np.save(path, FRAME.to_numpy()), {"target": -1}),
        ("a.npy", lambda path: np.save(path, FRAME[["u", "y", "v"]].to_numpy()), {"target": 2}),
        ("a.npz", lambda path: np.savez(path, X=A, y=B), {}),
        ("a.npz", lambda path: np.savez(path, A, B[:, None]), {}),
        ("a.npz", lambda path: np.savez_compressed(path, A=A, b=B, other=-B), {"target": "b"}),
        ("a.npz", lambda path: np.savez(path, FRAME.to_numpy()), {"target": 3}),
        ("a.PARQUET", FRAME.to_parquet, {"target": "y"}),
        ("a.parquet", FRAME.set_axis([7, 3, 9, 1, 0]).to_parquet, {"target": "Y"}),
        ("a9a", lambda path: dump_svmlight_file(A, B, str(path), zero_based=False), {}),
        ("a.svm", lambda path: dump_svmlight_file(A, B, str(path), comment="x", query_id=range(5)), {}),
    ],
)
def test_formats_that_hold_their_targets(tmp_path, name, save, options):
    save(tmp_path / name)
    assert_clean(read_data(tmp_path / name, **options))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path: scipy.sparse.save_npz(path, scipy.sparse.csc_array(A))),
        ("a.mtx", lambda path: scipy.io.mmwrite(path, scipy.sparse.coo_array(A))),
        ("a.txt", lambda path: np.savetxt(path, A)),
    ],
)
@pytest.mark.parametrize(
    "targets", ["1\n0\n.5\n2\n-3", "label\n1\n0\n.5\n2\n-3", "1,0,.5,2,-3", FRAME.y.to_csv()]
)
def test_targets_in_a_second_file(tmp_path, write, name, save, targets):
    save(tmp_path / name)
    assert_clean(read_data(tmp_path / name, targets=write(targets)))


def test_a_length_mismatch_is_named(write):
    matrix = write(FRAME[["u", "v"]].to_csv(index=False))
    with pytest.raises(InputError, match="has 4 values, but there are 5 rows"):
        read_data(matrix, targets=write("1\n2\n3\n4\n", "b.csv"))
    numbered = write(pd.Series(B).to_csv(index=False), "b.csv")
    with pytest.raises(InputError, match=r"has 6 values.*--header"):
        read_data(matrix, targets=numbered)
    assert_clean(read_data(matrix, targets=numbered, header=True))


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.npy", lambda path: path.write_text(CLEAN), "not a .npy file"),
        ("a.npy", lambda path: path.write_text(""), "not a .npy file"),
        ("a.npy", lambda path: np.save(path, np.array([{}, 1])), "not a .npy file"),
        ("a.npy", lambda path: np.save(path, np.ones((2, 2, 2))), r"shape \(2, 2, 2\)"),
        ("a.npy", lambda path: np.save(path, A * 1j), "complex"),
        ("a.npz", lambda path: path.write_text(CLEAN), "not a .npz file"),
        ("a.npz", lambda path: np.savez(path, train=A, test=A), "exactly one matrix"),
        ("a.npz", lambda path: np.savez(path, A=A, b=B[:4]), "5 rows but targets of shape"),
        ("a.parquet", lambda path: path.write_text(CLEAN), "not a Parquet file"),
        ("a.parquet", FRAME.assign(city="Oslo").to_parquet, "--drop 'city'"),
        ("a.parquet", FRAME.replace(3, np.nan).to_parquet, "row 2, column 'v' has a missing"),
        ("a.mtx", lambda path: path.write_text(CLEAN), "not a Matrix Market file"),
        ("a.svm", lambda path: path.write_text("1 1:2\n1 1:2 1:3\n"), "line 2"),
        ("a.svm", lambda path: path.write_text("1 1:2\n1 2:nan\n"), "line 2"),
        ("a.xlsx", lambda path: path.write_text(""), "not a workbook"),
    ],
)
def test_faults_in_other_formats_are_named(tmp_path, name, save, cause):
    save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_data(tmp_path / name)


def test_npy_stays_on_disk(tmp_path):
    np.save(tmp_path / "a.npy", A)
    assert isinstance(read_data(tmp_path / "a.npy").matrix, np.memmap)


@given(
    values=st.lists(st.floats(-1e30, 1e30), min_size=6, max_size=6),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " ."]),
)
def test_saved_floats_come_back_unchanged(tmp_path_factory, values, marks):
    matrix = np.reshape([0.5, 0.5, *values], (4, 2))
    path = tmp_path_factory.mktemp("saved") / "a.csv"
    pd.DataFrame(matrix, columns=["p", "q"]).to_csv(path, index=False, sep=marks[0], decimal=marks[1])
    np.testing.assert_array_equal(read_data(path).matrix, matrix)


LONG = "1.00000000000000000000000000000000000001"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"0.5\n{LONG}\n2\n", {}),
        (f"1/2 {LONG} 2e0", {}),
        (f"0.5, {LONG}, 2,\n", {}),
        (f"[0.5, {LONG},\n 2.]\n", {}),
        (f"array([0.5 {LONG}\n 2.  ])", {}),
        (f'My spectrum\n""\nEigenvalue\n0.5\n\n{LONG}\n2\n', {}),
        (f",0\n0,0.5\n1,{LONG}\n2,2.0\n", {}),
        (f"mode,Eigenvalues\n1,0.5\n2,{LONG}\n3,2\n", {}),
        (f"0,5;{LONG.replace('.', ',')};2", {}),
        (f"0,5\n{LONG.replace('.', ',')}\n2", {"decimal": ","}),
        (f"7 0.5\n8 {LONG}\n9 2", {"column": 2}),
        (f"0\n0.5\n{LONG}\n2.0", {"header": True}),
    ],
)
def test_eigenvalues_keep_every_digit(write, text, options):
    file = read_eigenvalues(write(text), **options)
    assert [Fraction(value) for value in file.values] == [Fraction(1, 2), 1 + Fraction(1, 10**38), 2]
    assert file.weights is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5\n1,5\n2,25\n", "--separator ',' or --decimal ','"),
        ("0,5\n1,5\n2\n", "--decimal ','"),
        ("value\n0,5\n1\n2,5\n", "--decimal ','"),
        ("0\n0.5\n1.0\n", "--header or --no-header"),
        ("O.5\n1\n2\n", "line 1"),
        ("about 0.5\n1\n2\n", "line 1"),
        ("#DIV/0!\n1\n2\n", "line 1"),
        ("eigenvalue\n#N/A\n1\n2\n", "line 2.*missing"),
        ('eigenvalue\n""\n1\n2\n', "line 2.*missing"),
        ("0.5\nabc\n2\n", "line 2.*'abc'"),
        ("0.5\n1\nnan\n", "line 3.*missing"),
        ("[0.5 1. ... 2.]", r"'\.\.\.'"),
        ("1 0.5\n2 0.25\n3 0.125\n4 0.125\n", "--column"),
    ],
)
def test_faults_in_eigenvalue_files_are_named(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_eigenvalues(write(text))


def test_weights(write):
    named = read_eigenvalues(write("Multiplicity;s\n3;0,5\n1;2\n"))
    assert (named.values, named.weights) == (["0.5", "2"], ["3", "1"])
    assert "weights" in named.notes[0]
    assert read_eigenvalues(write("0.5 3\n2 1\n"), weights=2).weights == ["3", "1"]


@pytest.mark.parametrize("shape", [(3,), (3, 1), (1, 3)])
def test_eigenvalues_from_npy(tmp_path, shape):
    np.save(tmp_path / "s.npy", np.reshape([0.1, 1, 2], shape))
    np.testing.assert_array_equal(read_eigenvalues(tmp_path / "s.npy").values, [0.1, 1, 2])


def test_single_precision_eigenvalues_keep_their_own_rounding_level(tmp_path):
    np.save(tmp_path / "s.npy", np.array([-1e-7, 1, 2], dtype=np.float32))
    assert list(load_eigenvalues(tmp_path / "s.npy", FileOptions()).values) == [1, 2]


def test_reading_eigenvalues_does_not_import_scipy():
    code = "import sys, sgdm.files.eigenvalues, sgdm.cli.file_options; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_field_is_an_option():
    app, seen = typer.Typer(), []

    def command(**values):
        seen.append(FileOptions(**values))

    command.__signature__ = inspect.signature(FileOptions)
    command.__annotations__ = {field.name: field.type for field in fields(FileOptions)}
    app.command()(command)
    CliRunner().invoke(app, ["--target", "-1", "--drop", "a", "--drop", "b", "--no-header"])
    CliRunner().invoke(app, [])
    assert seen[0] == FileOptions(target=["-1"], drop=["a", "b"], header=False)
    assert [options.given() for options in seen] == [["--target", "--drop", "--header"], []]


def test_loading_applies_the_options_and_prints_the_notes(write, capsys):
    path, x0 = write("A title\n" + CLEAN), write("1\n-1\n", "x0.txt")
    modes = load_data(path, FileOptions(target=["y"], x0=x0)).modes()
    assert modes.floor + modes.forcing.sum() == pytest.approx(np.sum((A @ [1, -1] - B) ** 2) / 2)
    assert "skipped line 1" in capsys.readouterr().err
    with pytest.raises(InputError, match="has 5 rows"):
        load_data(path, FileOptions(), samples=6)
    with pytest.raises(InputError, match="--standardise goes with --data"):
        load_eigenvalues(x0, FileOptions(standardise=True))


def test_a_column_named_as_targets_are_is_no_feature_unless_it_is_kept(write):
    path = write("width,Label\n1.5,2\n0.5,7\n2.5,3\n")
    with pytest.raises(InputError, match="looks like the targets"):
        read_data(path)
    assert read_data(path, keep=["Label"]).matrix.tolist() == [[1.5, 2], [0.5, 7], [2.5, 3]]
    assert "is read as a feature" in read_data(write("x,y\n1.5,2\n0.5,7\n2.5,3\n")).notes[0]
