"""Test rows, several outputs and class labels in files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgdm.cli.file_options import FileOptions

RNG = np.random.default_rng(1)
A, B = RNG.normal(size=(10, 3)).round(3), RNG.normal(size=(10, 2)).round(3)
CLASSES = np.array([0, 1, 2, 1, 0, 2, 1, 2, 1, 1])
LABELS = np.array(["ant", "big cat", "ox"])[CLASSES]
TABLE = pd.DataFrame(np.c_[A, B], columns=list("pqruv")).assign(kind=LABELS)
TRAIN, TEST = slice(7), slice(7, None)
RUN = "--method sgd --gamma 0.05 --batch-fraction 1 --steps 1 --risk test --json"


def by_hand(b, train=TRAIN, test=TEST, A=A):
    return np.square(A[test] @ (0.05 * A[train].T @ b[train]) - b[test]).sum() / 2


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("all.csv", index=False)
    np.save("all.npy", np.c_[A, B])
    for name, rows in (("a", TRAIN), ("t", TEST)):
        part = TABLE[rows]
        part.to_csv(f"{name}.csv", index=False)
        part.to_csv(f"{name}.txt", sep=";", decimal=",")
        part[["u", "v"]].to_csv(f"{name}_b.csv", index=False)
        part["kind"].to_csv(f"{name}_kind.csv", index=False)
        np.save(f"{name}.npy", A[rows])
        np.save(f"{name}_kind.npy", LABELS[rows])
        np.savez(f"{name}.npz", A=A[rows], y=LABELS[rows])
    return lambda options: cli("curve", *options.split(), *RUN.split())


def risk(outcome):
    assert outcome.out, outcome.err
    return json.loads(outcome.out)["risk"][1]


@pytest.mark.parametrize(
    ("options", "b"),
    [
        ("--data a.csv --test t.csv --target u --drop v --drop kind", B[:, 0]),
        ("--data a.txt --test t.csv --target u --target v --drop kind", B),
        ("--data a.npy --test t.npy --targets a_b.csv --test-targets t_b.csv", B),
        ("--data a.npy --test t.npy --targets a.csv --test-targets t.csv --target v", B[:, 1]),
        ("--data a.csv --test t.txt --target kind --one-hot --drop u --drop v", np.eye(3)[CLASSES]),
        (
            "--data a.npy --test t.npy --targets a_kind.csv --test-targets t_kind.npy --one-hot",
            np.eye(3)[CLASSES],
        ),
        ("--data a.npz --test t.npz --one-hot", np.eye(3)[CLASSES]),
    ],
)
def test_a_second_file_holds_the_test_rows(run, options, b):
    assert risk(run(options)) == pytest.approx(by_hand(b))


def test_labels_in_parquet(run):
    pytest.importorskip("pyarrow")
    TABLE[TRAIN].astype({"kind": "category"}).to_parquet("a.parquet")
    found = run("--data a.parquet --test t.csv --target kind --one-hot --drop u --drop v")
    assert risk(found) == pytest.approx(by_hand(np.eye(3)[CLASSES]))


@pytest.mark.parametrize(
    "options",
    [
        "--data all.csv --target u --target v --drop kind --test-fraction 0.3",
        "--data all.npy --target 4 --target 5 --test 0.3",
    ],
)
def test_a_fraction_is_the_start_of_a_fixed_shuffle(run, options):
    order = np.random.default_rng(0).permutation(10)
    expected = by_hand(B, order[3:], order[:3], np.c_[A, np.ones(10)])
    assert risk(run(f"{options} --intercept")) == pytest.approx(expected)


def test_the_start_has_a_column_for_each_output_and_the_intercept_last(run):
    np.savetxt("x0.txt", x0 := RNG.normal(size=(4, 2)))
    found = run("--data a.csv --test t.csv --target u --target v --drop kind --intercept --x0 x0.txt")
    ones = np.c_[A, np.ones(10)]
    assert risk(found) == pytest.approx(by_hand(B - ones @ x0, A=ones))


def test_svmlight_test_rows_keep_the_training_indices(run):
    Path("a.svm").write_text("1 0:1 2:2\n2 1:3 3:1\n")
    Path("t.svm").write_text("5 1:1 2:1\n")
    assert risk(run("--data a.svm --test t.svm")) == pytest.approx((0.05 * (6 + 2) - 5) ** 2 / 2)


@pytest.mark.parametrize("test", ["5 2:1 7:4", "5 0:4 2:1"])
def test_a_feature_of_only_the_test_rows_is_zero_in_training(run, test):
    Path("a.svm").write_text("1 1:1 3:2\n2 2:3 3:1\n")
    Path("t.svm").write_text(test)
    assert risk(run("--data a.svm --test t.svm")) == pytest.approx((0.05 * 6 - 5) ** 2 / 2)


NUMBERS = "--data a.csv --target u --drop kind"
LABELLED = "--data a.csv --target kind --one-hot"


@pytest.mark.parametrize(
    ("test", "options", "cause"),
    [
        (TABLE.drop(columns="q"), f"{NUMBERS} --test x.csv", "only one of them has 'q'"),
        (TABLE.iloc[:, [1, 0, 2, 3, 4, 5]], f"{NUMBERS} --test x.csv", "in the same order"),
        (TABLE.rename(columns={"r": "z"}), f"{NUMBERS} --test x.csv", "'z' as feature 3"),
        (TABLE.assign(kind="emu"), f"{LABELLED} --test x.csv", "'emu' is not among"),
        (
            TABLE.assign(kind=["ox", None] * 5),
            f"{LABELLED} --test x.csv",
            "line 3, column 'kind' has a missing",
        ),
        (
            TABLE[["v", "u"]][TEST],
            "--data a.npy --test t.npy --targets a_b.csv --test-targets x.csv",
            "order",
        ),
        (TABLE[["u"]][TRAIN].reset_index(), "--data a.npy --targets x.csv", "looks like a row index"),
        (None, NUMBERS, "needs held-out rows"),
        (None, f"{NUMBERS} --test t.csv --test-fraction 0.2", "give one of them"),
        (None, f"{NUMBERS} --test 20", "between 0 and 1"),
        (None, f"{NUMBERS} --test 0.01", "leaves no test row"),
        (None, f"{NUMBERS} --target U", "twice"),
        (None, f"{NUMBERS} --test t.csv --test-targets t_b.csv", "goes with --test FILE and --targets"),
        (None, "--data a.npy --targets a_b.csv --test t.npy", "give --test-targets"),
        (None, "--data a.npy --test t.npy", "need the targets"),
        (None, "--data a.csv --target kind", "--one-hot"),
        (None, f"{LABELLED} --target u", "one column of labels"),
        (None, "--eigenvalues a.npy --intercept", "goes with --data"),
    ],
)
def test_bad_input_is_named(run, test, options, cause):
    if test is not None:
        test.to_csv("x.csv", index=False)
    assert cause in " ".join(run(options).err.split())


def test_every_file_that_is_read_is_listed():
    paths = {name: Path(name) for name in ("targets", "test", "test_targets", "x0")}
    assert FileOptions(**paths).inputs() == list(paths.values())
