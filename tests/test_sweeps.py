import csv

import numpy as np
import oracles
import pytest

import sgdm

S = sgdm.Eigenvalues([0.5, 1, 1.5, 2])
THREE = sgdm.UpdateRule(oracles.TWO_BUFFERS)


@pytest.mark.parametrize(
    ("problem", "rule", "fixed"),
    [
        (sgdm.MarchenkoPastur(0.5), sgdm.heavy_ball, {}),
        (sgdm.MarchenkoPastur(1), sgdm.nesterov, {}),
        (sgdm.PowerLaw(0.3, 5000), sgdm.heavy_ball, {}),
        (S, sgdm.sgd, {}),
        (sgdm.MarchenkoPastur(3), THREE, {"b": 0.4, "c": 0.2}),
    ],
)
def test_a_map_agrees_with_the_certified_analysis_at_every_point(problem, rule, fixed):
    grid = sgdm.sweep(problem, rule, batch_fraction=0.6, points=6, **fixed)
    for index in np.ndindex(grid.rate.shape):
        point = {name: ticks[i] for (name, ticks), i in zip(grid.axes.items(), index, strict=True)}
        expected = sgdm.analyze(problem, rule(**point, **fixed), batch_fraction=0.6)
        assert (grid.converges[index], grid.regime[index]) == (expected.converges, expected.regime)
        for name in ("gap", "lambda_max", "xi", "kernel_norm"):
            value = getattr(expected, name)
            assert getattr(grid, name)[index] == pytest.approx(
                np.nan if value is None else value, rel=1e-9, nan_ok=True
            )
    assert grid.converges.any()
    assert not grid.converges.all()


def test_maps_hold_the_reference_values(tmp_path):
    options = {"batch_fraction": 0.5, "points": 2, "ranges": {"γ": (0.4, 1), "momentum": (0.5, 0.9)}}
    assert sgdm.sweep(S, **options, printed=True).rate[0, 0] == pytest.approx(0.6084226790780137)
    grid = sgdm.sweep(S, **options, digits=32)
    grid.to_csv(tmp_path / "map.csv")
    first = next(csv.DictReader((tmp_path / "map.csv").read_text().splitlines()))
    assert (first["Delta"], first["gamma"], first["rate"]) == (
        "0.5",
        "0.4",
        "0.66837629184963017268598756178827",
    )
    assert grid.marks["optimal"] == pytest.approx({"gamma": 0.79024607, "Delta": 0.20094476})


def test_the_gap_against_the_batch():
    result = sgdm.sweep(sgdm.MarchenkoPastur(0.25), ranges={"batch_fraction": (0.25, 1)}, points=3)
    assert list(result.batch_fraction) == [0.25, 0.5, 1]
    assert result.rate[1:] == pytest.approx([0.433, 0.25], abs=5e-4)
    assert (result.proposition5_gap < result.gap).all()
    assert result.icr == pytest.approx(1 / 3)


def test_steps_to_a_target_against_the_batch():
    # Equal eigenvalues: the best step is 1, and the loss is (1 − ζ)ᵗ.
    problem = sgdm.Eigenvalues([1] * 64)
    result = sgdm.sweep(
        problem, sgdm.sgd, target_loss=1e-3, ranges={"batch_fraction": (1 / 64, 1 / 4)}, points=3
    )
    assert list(result.batch_size) == [1, 4, 16]
    assert list(result.steps) == [np.ceil(np.log(1e-3) / np.log(1 - size / 64)) for size in (1, 4, 16)]
    assert result.critical_batch_size == np.ceil(64 * (1 - 1e-3 ** (1 / 50)))


def test_on_data_the_map_shows_the_true_divergent_region():
    A = np.random.default_rng(0).normal(size=(60, 3))
    A[0] *= 20
    data = sgdm.LeastSquares(A)
    grid = sgdm.sweep(data, sgdm.sgd, batch_size=3, points=30)
    truth = sgdm.analyze(data, sgdm.sgd(gamma=1e-6), batch_size=3)
    assert truth.gamma_max < truth.gamma_max_model / 2
    assert list(grid.converges) == list(grid.axes["gamma"] < truth.gamma_max)
    assert not (grid.rate[~grid.converges] < 1).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rule": sgdm.qhm, "batch_fraction": 0.5}, "one or two hyperparameters"),
        ({"batch_fraction": 0.5, "ranges": {"gama": (0, 1)}}, "Did you mean gamma"),
        ({"batch_fraction": 0.5, "ranges": {"gamma": (1, 0)}}, "lower value to a higher"),
        ({"batch_fraction": 0.5, "points": 10**6}, "from 2 to 2,000"),
        ({"batch_fraction": 0.5, "points": 2000, "digits": 50}, "too large"),
        ({"batch_fraction": 0.5, "target_loss": 1}, "leave the batch out"),
        ({"target_loss": 0}, "above the least loss"),
    ],
)
def test_bad_sweeps_are_refused(options, cause):
    with pytest.raises(sgdm.InputError, match=cause):
        sgdm.sweep(S, **options)


def test_on_data_a_map_over_momentum_agrees_with_analyze():
    A = np.random.default_rng(0).normal(size=(60, 3))
    A[0] *= 20
    data = sgdm.LeastSquares(A)
    grid = sgdm.sweep(data, batch_size=3, gamma=0.008, points=6)
    methods = (sgdm.heavy_ball(gamma=0.008, momentum=momentum) for momentum in grid.axes["Delta"])
    assert list(grid.converges) == [sgdm.analyze(data, method, batch_size=3).converges for method in methods]
    assert 0 < grid.converges.sum() < 6


@pytest.mark.parametrize("goal", [{}, {"target_loss": 0.3, "noise": 0}])
def test_searched_values_are_not_padded_to_the_digits_asked(goal, tmp_path):
    swept = sgdm.sweep(S, sgdm.nesterov, points=2, digits=25, **goal)
    swept.to_csv(tmp_path / "sweep.csv")
    for row in csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines()):
        assert all(len(row[name].lstrip("0.")) <= 18 for name in ("gamma", "Delta", "lr"))
        assert float(row["lr"]) == pytest.approx(float(row["gamma"]) * int(row["batch_size"]) / 2)
