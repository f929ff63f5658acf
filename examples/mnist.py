"""The paper's Figures 3 and 5: heavy ball on even against odd labels, predicted and simulated.

    python examples/mnist.py train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz --gamma 0.0002

Any files in MNIST's format will do. The paper fits R and R̃ to its runs; here nothing is fitted.
"""

import argparse
import gzip
import struct
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import Progress

import sgdm

MOMENTUM = 0.8
FIGURE_3_FRACTION = 0.5
FIGURE_5_FRACTIONS = (0.02, 0.1, 0.5)
FIGURE_5_STEP_FACTORS = (5, 1, 0.5)

Report = Callable[[str, int, int], None]


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """An array of bytes in the IDX format: a type code, the shape, then the values."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        code, *shape = struct.unpack_from(f">{1 + dimensions}I", content)
        if code != 0x800 + dimensions:
            raise ValueError("it is of another type")
        return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)
    except (OSError, EOFError, ValueError, struct.error) as error:
        kind = "labels" if dimensions == 1 else "images"
        raise sgdm.InputError(f"Cannot read {path} as {kind} in MNIST's format: {error}.") from None


def compare(
    data: sgdm.LeastSquares, gamma: float, fraction: float, options: argparse.Namespace, report: Report
) -> sgdm.Simulation | None:
    """Simulate one setting, unless it diverges, and print how far the prediction is from the runs."""
    method, label = sgdm.heavy_ball(gamma=gamma, momentum=MOMENTUM), f"γ = {gamma:g}, ζ = {fraction:g}"
    setting = {"batch_size": max(round(fraction * data.n), 1), "steps": options.steps, "progress": report}
    predicted = sgdm.loss_curve(data, method, model="volterra", **setting).loss
    if predicted[-1] > 100 * predicted[0]:
        print(f"{label}: diverges")
        return None
    found = sgdm.simulate(data, method, runs=options.runs, **setting)
    error = np.abs(found.prediction / found.mean - 1).max()
    print(f"{label}: the {found.model} model is within {error:.2%} of the mean of {found.runs} runs")
    for warning in found.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return found


def draw(axes: Axes, gamma: float, simulations: dict[float, sgdm.Simulation | None]) -> None:
    for index, (fraction, found) in enumerate(simulations.items()):
        if found is None:
            axes.plot([], [], " ", label=f"ζ = {fraction:g} diverges")
            continue
        steps, colour = np.arange(len(found.mean)), f"C{index}"
        axes.fill_between(steps, found.p10, found.p90, color=colour, alpha=0.35, linewidth=0)
        axes.plot(steps, found.mean, ".", color=colour, markersize=4, markevery=0.025)
        axes.plot(steps, found.prediction, color=colour, linewidth=1, label=f"ζ = {fraction:g}")
    axes.set(title=f"γ = {gamma:g}, Δ = {MOMENTUM}", xlabel="step", ylabel="½‖Ax − b‖²", yscale="log")
    axes.legend(title="line: prediction\ndots: mean of runs\nband: 10–90% of runs", frameon=False)


def reproduce(options: argparse.Namespace, report: Report) -> None:
    images, labels = read_idx(options.images, 3), read_idx(options.labels, 1)
    data = sgdm.LeastSquares(
        images.reshape(len(images), -1), labels % 2 - 0.5, normalise_rows=True, progress=report
    )
    results = {
        gamma: {fraction: compare(data, gamma, fraction, options, report) for fraction in FIGURE_5_FRACTIONS}
        for gamma in (factor * options.gamma for factor in FIGURE_5_STEP_FACTORS)
    }
    third, fifth = Figure((5, 4), layout="constrained"), Figure((13, 4), layout="constrained")
    draw(third.subplots(), options.gamma, {FIGURE_3_FRACTION: results[options.gamma][FIGURE_3_FRACTION]})
    for axes, (gamma, simulations) in zip(fifth.subplots(1, 3), results.items(), strict=True):
        draw(axes, gamma, simulations)
    options.output.mkdir(parents=True, exist_ok=True)
    for name, figure in (("figure3.png", third), ("figure5.png", fifth)):
        figure.savefig(options.output / name, dpi=150)
        print(f"Wrote {options.output / name}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--gamma", type=float, default=0.001, help="Figure 3's step; the paper's is 0.001")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--output", type=Path, default=Path(), help="the folder for the figures")
    options = parser.parse_args(arguments)
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        row = bar.add_task("Reading")
        try:
            reproduce(
                options,
                lambda task, done, total: bar.update(row, description=task, completed=done, total=total),
            )
        except sgdm.InputError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
