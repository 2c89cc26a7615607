"""The suites that assess the clipped mean."""

import numpy as np
import pandas as pd

from repairkit import RepairPipeline
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, Posterior, RateSelected, Stein
from repairkit.paper.comparison import (
    INFERRED,
    STATED,
    direction,
    probability,
    relative,
    stays_level,
)
from repairkit.paper.pictures import level_guide, new_figure, risk_panels, slope_guide
from repairkit.paper.suite import CUBIC_BUDGET, SuiteResult, SuiteRunner, rows_of
from repairkit.plotting import RiskDisplay


def targets(runner: SuiteRunner) -> SuiteResult:
    """The scale of each target.

    The clipped mean at h = 0.3, for k = 16 to 4096. The same Q that knows the potential to order
    1/k³ knows the realized gain only to order 1/k². The learned loss (θ − a)² is their difference.
    """
    assessors = {
        "Q for the potential": PooledQ("potential"),
        "Q for the gain": PooledQ(),
        "Q − V̂/k for the gain": CorrectedQ(),
        "V̂/k for the learned loss": CorrectedQ("learned_loss"),
    }
    frame = runner.evaluate(
        {name: RepairPipeline(assessor=assessor) for name, assessor in assessors.items()},
        {"h": [0.3], "k": [16, 64, 256, 1024, 4096]},
        derive=CUBIC_BUDGET,
    ).frame
    power = np.where(frame["target"] == "potential", 3, 2)
    frame["scaled_mse"] = frame["assessment_mse"] * frame["k"] ** power
    potential, gain, corrected, _ = (rows_of(frame, name)["scaled_mse"] for name in assessors)
    figure, (ax,) = risk_panels(frame, "k", {"assessment_mse": None})
    slope_guide(ax, rows_of(frame, "Q for the potential"), -3, "1/k³")
    slope_guide(ax, rows_of(frame, "V̂/k for the learned loss"), -2, "1/k²")
    return SuiteResult(
        frame,
        figure,
        [
            relative("k³ × MSE of Q for the potential, least", "15.38", potential.min()),
            relative("k³ × MSE of Q for the potential, largest", "17.57", potential.max()),
            relative("k² × MSE of Q for the gain, least", "13.08", gain.min()),
            relative("k² × MSE of Q for the gain, largest", "14.21", gain.max()),
            direction(
                "k² × MSE of Q − V̂/k for the gain",
                "improves the constant",
                f"{corrected.min():.2f} to {corrected.max():.2f}",
                "below Q's at every k",
                np.all(corrected.to_numpy() < gain.to_numpy()),
                STATED,
            ),
        ],
    )


def inaccurate_reference(runner: SuiteRunner) -> SuiteResult:
    """An inaccurate reference.

    With b = 0 the potential is θ², which turns on the sign of h. So its risk is of order 1/k,
    however good the variances are. We take c = 0.8, h = 1.5/√k and k = 64 to 16384; at k = 16, h is
    too large for the constants to have settled. The posterior uses every channel, and is shown with
    the usual reference too.
    """
    grid = {"c": [0.8], "k": [64, 256, 1024, 4096, 16384]}
    derive = CUBIC_BUDGET | {"h": lambda k: 1.5 / k**0.5}
    stein = RepairPipeline(assessor=Stein("potential", clip=True))
    posterior = RepairPipeline(assessor=Posterior("potential"))
    at_zero = {"Stein, b = 0": stein, "posterior, b = 0": posterior}
    frame = pd.concat(
        [
            runner.evaluate(at_zero, grid | {"reference": [0.0]}, derive=derive).frame,
            runner.evaluate({"posterior, b = ĉ": posterior}, grid, derive=derive).frame,
        ],
        ignore_index=True,
    )
    figure, (ax,) = risk_panels(frame, "k", {"assessment_mse": "MSE for the potential"})
    slope_guide(ax, rows_of(frame, "Stein, b = 0"), -1, "1/k")
    slope_guide(ax, rows_of(frame, "posterior, b = ĉ"), -3, "1/k³")
    scaled = {name: rows_of(frame, name).eval("k * assessment_mse") for name in at_zero}
    comparisons = [stays_level(f"k × MSE, {name}", values) for name, values in scaled.items()]
    return SuiteResult(frame, figure, comparisons)


def rate_selected(runner: SuiteRunner) -> SuiteResult:
    """Rate-selected against unbiased.

    Our grid: three targets, h = 0 and 0.3, k = 16 and 64, and m = n = k and 8k, which lie on either
    side of the switch between the two routes. A win must exceed two paired standard errors. Two
    richer budgets are shown as well, and are not among the 24 cells.
    """
    results = runner.evaluate(
        {
            "rate-selected": RepairPipeline(assessor=RateSelected()),
            "clipped Stein": RepairPipeline(assessor=Stein(clip=True)),
        },
        {
            "assessor__target": ["gain", "potential", "population"],
            "h": [0, 0.3],
            "k": [16, 64],
            "m_per_k": [1, 8, 64, 512],
        },
        derive={"m": lambda k, m_per_k: k * m_per_k, "n": lambda m: m},
    )
    frame = results.frame.join(results.compare("clipped Stein")[["ratio", "ratio_se"]])
    selected = rows_of(frame, "rate-selected")
    wins = selected["ratio"] + 2 * selected["ratio_se"] < 1
    poor, rich = wins[selected["m_per_k"] <= 8], wins[selected["m_per_k"] > 8]
    figure, axes = new_figure(columns=3, sharey=True)
    states = selected.assign(pipeline=[f"h={h:g}" for h in selected["h"]])
    for ax, (target, rows) in zip(axes, states.groupby("target", sort=False), strict=True):
        RiskDisplay.from_results(rows, "m_per_k", "ratio", by="k", ax=ax)
        level_guide(ax, 1, "equal")
        ax.set(title=target.capitalize(), xlabel="m / k, with n = m")
    axes[0].set(yscale="log", ylabel="MSE of rate-selected / clipped Stein")
    comparison = direction(
        "Cells where the rate-selected assessor beats the clipped unbiased one",
        "2 of 24",
        f"{poor.sum()} of {len(poor)}",
        "fewer than half",
        poor.mean() < 0.5,
    )
    remark = (
        f"This direction depends on the grid: at m = 64k and 512k the rate-selected assessor wins "
        f"{rich.sum()} of {len(rich)} cells."
    )
    return SuiteResult(frame, figure, [comparison], remark)


def stein(runner: SuiteRunner) -> SuiteResult:
    """Stein's estimate and clipping.

    The clipped mean at k = 16 and m = n = 128†.
    """
    assessors = {"Q": PooledQ(), "Stein": Stein(), "plug-in": PlugIn()}
    budget = {"k": [16], "m": [128], "n": [128]}
    frame = runner.evaluate(
        {name: RepairPipeline(assessor=assessor) for name, assessor in assessors.items()},
        {"c": [0.3, 0.9], "h": [0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9]} | budget,
    ).frame
    # The two probabilities converge more slowly than the MSEs that rtol governs.
    precise = runner.evaluate(
        {"Q, more precisely": RepairPipeline(assessor=PooledQ())},
        [{"c": [0.3], "h": [0]} | budget, {"c": [0.9], "h": [0.9]} | budget],
        metrics={"at_clip": lambda draws: abs(draws.coef) == draws.scenario.bounds.coef_max},
        rtol=2e-5,
    ).frame
    harm, at_clip = precise["harm_probability"][0], precise["at_clip"][1]
    by_q, by_stein = (rows_of(frame, name, c=0.9, h=0.9).iloc[0] for name in ("Q", "Stein"))
    figure, axes = new_figure(columns=2, sharey=True)
    for ax, (c, rows) in zip(axes, frame.groupby("c"), strict=True):
        RiskDisplay.from_results(rows, "h", ax=ax)
        ax.set_title(f"c = {c}")
    return SuiteResult(
        pd.concat([frame, precise], ignore_index=True),
        figure,
        [
            probability("P(G < 0) at c = 0.3, h = 0", "0.78345", harm, INFERRED),
            probability("Share of repairs at the clip, at c = h = 0.9", "0.318", at_clip),
            direction(
                "Stein's MSE against Q's, at c = h = 0.9",
                "higher",
                f"{by_stein['assessment_mse']:.3f} against {by_q['assessment_mse']:.3f}",
                "higher",
                by_stein["assessment_mse"] > by_q["assessment_mse"],
                INFERRED,
            ),
        ],
    )
