"""Figure 1: as n grows, runs of SGD with momentum concentrate on the Volterra equation's solution."""

from matplotlib.figure import Figure

import sgdm

method = sgdm.heavy_ball(gamma=0.4, momentum=0.5)
figure = Figure(figsize=(11, 3.4), layout="constrained")
for n, ax in zip((25, 100, 800), figure.subplots(1, 3, sharey=True), strict=True):
    law = sgdm.MarchenkoPastur(ratio=2, n=n)
    sgdm.simulate(law, method, batch_fraction=0.5, batch_noise="paper", steps=60, runs=30).plot(ax=ax)
    ax.set_title(f"$n = {n}$, $d = {2 * n}$")
    ax.label_outer()
figure.savefig("figure1.png", dpi=150)
