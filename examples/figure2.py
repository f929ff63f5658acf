"""Figure 2: the gap against the batch fraction, for Gaussian data of several shapes r = d/n.

The paper draws two regimes, up to constants, that meet near ζ = ICR. The true optimum crosses over smoothly.
"""

import numpy as np
from matplotlib.figure import Figure

import sgdm

figure = Figure(figsize=(11, 3.6), layout="constrained")
for ratio, ax in zip(("1/25", "1/9", "1/4"), figure.subplots(1, 3, sharey=True), strict=True):
    law = sgdm.MarchenkoPastur(ratio)
    sweep = sgdm.sweep(law, sgdm.heavy_ball, ranges={"batch_fraction": (0.002, 1)})
    zeta = np.geomspace(0.002, 0.999, 200)
    sketch = np.minimum(zeta / ((1 - zeta) * law.kappa_bar), law.kappa**-0.5)
    ax.plot(zeta, sketch, color="black", linewidth=0.8, label="the paper's figure")
    sweep.plot(ax=ax)
    ax.set_title(f"$r = {ratio}$")
    ax.label_outer()
figure.savefig("figure2.png", dpi=150)
