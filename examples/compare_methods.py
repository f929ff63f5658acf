"""SGD, heavy ball, Nesterov and QHM, each at its best hyperparameters for each batch size."""

from matplotlib.figure import Figure

import sgdm

spectrum = sgdm.PowerLaw(exponent=1.5, n=256)
rules = {"SGD": sgdm.sgd, "heavy ball": sgdm.heavy_ball, "Nesterov": sgdm.nesterov, "QHM": sgdm.qhm}
figure = Figure(figsize=(5.5, 3.8), layout="constrained")
ax = figure.subplots()
for name, rule in rules.items():
    best = sgdm.sweep(spectrum, rule, points=5)
    ax.loglog(best.batch_size, best.gap, "o-", markersize=3, label=name)
ax.axvline(spectrum.icr * spectrum.n, color="grey", linestyle=":", label="ICR")
ax.set(xlabel="batch size", ylabel="best gap, 1 − rate")
ax.legend(frameon=False)
figure.savefig("compare_methods.png", dpi=150)
