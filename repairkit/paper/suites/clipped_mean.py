"""The suites that assess the clipped mean."""

import numpy as np

from repairkit import RepairPipeline
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, RateSelected, Stein
from repairkit.paper.comparison import INFERRED, STATED, claim, probability, relative
from repairkit.paper.suite import CUBIC_BUDGET, Findings, SuiteRunner, new_figure, rows_of
from repairkit.plotting import RiskDisplay
from repairkit.risk import Draws
from repairkit.validation import Values


def targets(runner: SuiteRunner) -> Findings:
    """The scale of each target.

    The clipped mean at h = 0.3, for k = 16 to 4096. The same Q that knows the potential to order
    1/k³ knows the realized gain only to order 1/k².
    """
    assessors = {
        "Q for the potential": PooledQ("potential"),
        "Q for the gain": PooledQ(),
        "Q − V̂/k for the gain": CorrectedQ(),
    }
    frame = runner.evaluate(
        {name: RepairPipeline(assessor=assessor) for name, assessor in assessors.items()},
        {"h": [0.3], "k": [16, 64, 256, 1024, 4096]},
        derive=CUBIC_BUDGET,
    ).frame
    power = np.where(frame["target"] == "potential", 3, 2)
    frame["scaled_mse"] = frame["assessment_mse"] * frame["k"] ** power
    potential, gain, corrected = (rows_of(frame, name)["scaled_mse"] for name in assessors)
    figure, ax = new_figure()
    RiskDisplay.from_results(frame, "k", ax=ax)
    return Findings(
        frame,
        figure,
        [
            relative("k³ × MSE of Q for the potential, least", "15.38", potential.min()),
            relative("k³ × MSE of Q for the potential, largest", "17.57", potential.max()),
            relative("k² × MSE of Q for the gain, least", "13.08", gain.min()),
            relative("k² × MSE of Q for the gain, largest", "14.21", gain.max()),
            claim(
                "k² × MSE of Q − V̂/k for the gain",
                "improves the constant",
                f"{corrected.min():.2f} to {corrected.max():.2f}",
                "below Q's at every k",
                np.all(corrected.to_numpy() < gain.to_numpy()),
                STATED,
            ),
        ],
    )


def rate_selected(runner: SuiteRunner) -> Findings:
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
    figure, ax = new_figure()
    by_target = selected.assign(pipeline=selected["target"])
    RiskDisplay.from_results(by_target, "m_per_k", "ratio", by=["h", "k"], ax=ax)
    ax.axhline(1, color="black", linewidth=1)
    ax.set(xlabel="m / k, with n = m", ylabel="MSE of rate-selected / MSE of clipped Stein")
    comparison = claim(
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
    return Findings(frame, figure, [comparison], remark)


def _at_clip(draws: Draws) -> Values:
    return np.where(np.abs(draws.coef) == draws.scenario.bounds.coef_max, 1.0, 0.0)


def stein(runner: SuiteRunner) -> Findings:
    """Stein's estimate and clipping.

    The clipped mean at k = 16 and m = n = 128†.
    """
    assessors = {"Q": PooledQ(), "Stein": Stein(), "plug-in": PlugIn()}
    frame = runner.evaluate(
        {name: RepairPipeline(assessor=assessor) for name, assessor in assessors.items()},
        {"c": [0.3, 0.9], "h": [0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9], "k": [16], "m": [128]},
        derive={"n": lambda m: m},
        metrics={"at_clip": _at_clip},
        # The two probabilities converge more slowly than the MSEs that rtol governs.
        rtol=2e-5,
    ).frame
    harm = rows_of(frame, "Q", c=0.3, h=0)["harm_probability"].item()
    by_q, by_stein = (rows_of(frame, name, c=0.9, h=0.9).iloc[0] for name in ("Q", "Stein"))
    figure, ax = new_figure()
    RiskDisplay.from_results(frame, "h", ax=ax)
    return Findings(
        frame,
        figure,
        [
            probability("P(G < 0) at c = 0.3, h = 0", "0.78345", harm, INFERRED),
            probability("Share of repairs at the clip, at c = h = 0.9", "0.318", by_q["at_clip"]),
            claim(
                "Stein's MSE against Q's, at c = h = 0.9",
                "higher",
                f"{by_stein['assessment_mse']:.3f} against {by_q['assessment_mse']:.3f}",
                "higher",
                by_stein["assessment_mse"] > by_q["assessment_mse"],
                INFERRED,
            ),
        ],
    )
