"""Each value of a training log stands at its step, and holds until the next."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgdm
from sgdm import InputError
from sgdm.files.schedules import read_schedule
from sgdm.symbolic.optimisers.logs import EpochLength, at_every_step

HELD = [0.5, 0.5, 0.25, 0.25, 0.1, 0.1]
LOG = pd.DataFrame({"global_step": [0, 2, 4], "lr": [0.5, 0.25, 0.1]})


def read(path, steps_per_epoch=None):
    return read_schedule(path, "lr", EpochLength(steps_per_epoch, lambda: None))[0].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "global_step,lr\n0,0.5\n2,0.25\n4,0.1\n",
        "_step,_runtime,lr,loss\n0,0.3,0.5,9\n2,1.5,0.25,8\n4,2.5,0.1,7\n",
        "_step,trainer/global_step,train/learning_rate\n0,0,0.5\n1,2,0.25\n2,4,0.1\n",
        "Wall time,Step,Value\n17.5,0,0.5\n18.5,2,0.25\n19.5,4,0.1\n",
        "iteration,lr\n1,0.5\n3,0.25\n5,0.1\n",
        "step,lr\n4,0.1\n2,0.25\n2,0.25\n0,0.5\n",
        "epoch,step,lr\n0,0,0.5\n0,2,0.25\n1,4,0.1\n",
        "epoch,lr-SGD,step,loss\n,0.5,0,\n0,,1,9\n,0.25,2,\n0,,3,8\n,0.1,4,\n1,,5,7\n",
    ],
)
def test_a_log_by_step(write, text):
    assert read(write(text)) == HELD


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("epoch,lr\n0,0.5\n1,0.25\n2,0.1\n", 2),
        ("Epoch,lr\n1,0.5\n1,0.5\n2,0.25\n3,0.1\n", 2),
        ("epoch,lr\n0,0.5\n0.33,0.25\n0.67,0.1\n", 6),
        ("_step,epoch,lr\n0,0,0.5\n1,1,0.25\n2,2,0.1\n", 2),
        ("epoch,step,lr\n1,0,0.5\n1,2,0.25\n2,0,0.1\n", 4),
    ],
)
def test_a_log_by_epoch_needs_the_epochs_length(write, text, length):
    assert read(write(text), length) == HELD
    with pytest.raises(InputError, match=r"(?i)'epoch' counts epochs.*--steps-per-epoch"):
        read(write(text))


def test_a_log_that_starts_after_its_first_interval(write):
    assert read(write("step,lr\n2,0.5\n4,0.25\n")) == [0.5] * 4 + [0.25] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step,lr\n500,0.5\n510,0.25\n", "starts at step 500"),
        ("step,lr\n0,0.5\n1,0.25\n0,0.1\n", "both 0.5 and 0.1 to step 0"),
        ("epoch,lr\n0,0.5\n0,0.25\n", "'epoch' gives both"),
        *((f"step,lr\n0,0.5\n{bad},0.25\n", "whole numbers") for bad in ("-1", "0.5", "1e300")),
        ("step,lr\n0,0.5\n,0.25\n2,0.1\n", "'step' is empty in a row"),
        ("step,lr,loss\n0,,1\n1,,2\n", "'lr' is empty"),
        ("epoch,step,lr\n0,0,0.5\n0,9,0.25\n1,0,0.1\n", "reaches 9 in an epoch of 2"),
        ("step,train_loss\n0,1\n1,2\n", "named lr"),
        ("lr\n0.5\n0.25\n", "no column named epoch"),
    ],
)
def test_a_doubtful_log_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(text), 2)


@pytest.mark.parametrize("index", [pd.Index([0, 2, 4]), pd.RangeIndex(0, 6, 2)])
def test_the_step_as_the_index_of_pandas(tmp_path, index):
    frame = LOG[["lr"]].set_axis(index.rename("global_step"))
    frame.to_parquet(tmp_path / "log.parquet")
    assert read(tmp_path / "log.parquet") == HELD
    assert sgdm.sgd(lr=frame.lr).schedules == {"lr": tuple(HELD)}
    with pytest.raises(InputError, match="indexed by the epoch"):
        sgdm.sgd(lr=frame.lr.rename_axis("epoch"))


@pytest.mark.parametrize(
    "options", ["--batch-size 3", "--batch-size 2 --test-fraction 0.2", "--batch-size 1 --steps-per-epoch 2"]
)
def test_the_rows_and_the_batch_give_the_epochs_length(cli, write, options):
    data = write("u,y\n3,1\n1,2\n4,0\n1,1\n5,2\n")

    def loss(schedule):
        arguments = f"--target y --method sgd --steps 6 --json {options}".split()
        return json.loads(cli("curve", "--data", data, "--lr", write(schedule, "lr.csv"), *arguments).out)[
            "loss"
        ]

    assert loss("epoch,lr\n0,0.5\n1,0.25\n2,0.1\n") == loss("step,lr\n0,0.5\n2,0.25\n4,0.1\n")


@given(st.dictionaries(st.integers(1, 50), st.floats(0, 1), min_size=1))
def test_each_step_has_the_latest_logged_value(log):
    log[0] = 2.0
    values = at_every_step(np.array(list(log), float), np.array(list(log.values())), "The log")
    assert len(values) > max(log)
    assert values.tolist() == [log[max(step for step in log if step <= t)] for t in range(len(values))]
