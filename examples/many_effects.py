"""Forty simulated effects: the log exaggerates, the experiments are noisy, the repair is neither.

Give a path, as in `python examples/many_effects.py docs/repair.png`, to save the picture.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from repairkit import RepairPipeline, VectorEvidence

rng = np.random.default_rng(0)
truth = rng.normal(3, 2, 40)
evidence = VectorEvidence.from_summary(
    observational_coef=1 + 1.5 * truth + rng.normal(0, 0.5, 40),
    observational_se=0.1,
    experimental_coef=truth + rng.normal(0, 1.5, 40),
    experimental_se=1.5,
)
report = RepairPipeline().fit(evidence).assess()
print(report)

panels = {"reference": "The log", "experiment": "The experiment", "repair": "The repair"}
figure, axes = plt.subplots(1, 3, figsize=(9, 3.1), sharey=True, layout="constrained")
for ax, (column, title) in zip(axes, panels.items(), strict=True):
    estimates = report.effects[column]
    ax.axline((0, 0), slope=1, color="grey", linewidth=1)
    ax.scatter(truth, estimates, s=16, color="#d55e00" if column == "repair" else "#0072b2")
    error = np.mean((estimates - truth) ** 2)
    ax.set(title=f"{title}: mean squared error {error:.2f}", xlabel="True effect")
    ax.title.set_fontsize("medium")
    ax.spines[["top", "right"]].set_visible(False)
axes[0].set_ylabel("Estimate")
for path in sys.argv[1:]:
    figure.savefig(path, dpi=130)
