"""The suites on the diagnostic gate in the clean model, where wrong signs are very rare."""

import math

import numpy as np

from repairkit import RepairPipeline, Results, theory
from repairkit.assessors import PooledQ
from repairkit.learners import DiagnosticAbstention
from repairkit.paper.comparison import INFERRED, PAPER_DRAWS, direction, logarithm, relative, within
from repairkit.paper.pictures import level_guide, new_figure, risk_panels
from repairkit.paper.suite import ALLOWANCE, CUBIC_BUDGET, SuiteResult, SuiteRunner, rows_of
from repairkit.plotting import RiskDisplay
from repairkit.policies import FixedDirect

_DERIVE = CUBIC_BUDGET | ALLOWANCE | {"h": lambda h2_per_eta, eta: math.sqrt(h2_per_eta * eta)}
_LARGEST_Z = 16384
_Z_LABEL = "Scaled allowance z = kη"


def _pipeline(slack: str = "fast", *, gate: bool = True) -> RepairPipeline:
    return RepairPipeline(DiagnosticAbstention(slack=slack, gate=gate), PooledQ())


def tails(runner: SuiteRunner) -> SuiteResult:
    """Rare wrong signs.

    Diagnostic abstention at k = 2²⁴ and h² = 1.1η, for z = 64† to 16384†. The fixed slack is 0.1†,
    and the definition of the exponent is inferred too.
    """
    k = 2**24
    pipelines = {
        "fixed slack": _pipeline("fixed"),
        "fast slack": _pipeline(),
        "magnitude gate only": _pipeline("fixed", gate=False),
    }
    grid = {"k": [k], "z": [64, 256, 1024, 4096, _LARGEST_Z], "h2_per_eta": [1.1]}
    frame = runner.evaluate(pipelines, grid, derive=_DERIVE).frame
    frame["exponent"] = -(frame["log_wrong_sign_mse"] + 2 * math.log(k)) / frame["z"]
    frame["exponent_se"] = frame["log_wrong_sign_mse_se"] / frame["z"]
    frame["mse_over_E"] = frame["assessment_mse"] / theory.auxiliary_precision(k**3, k**3, k)
    label = "−log(k² × wrong-sign MSE) / z"
    exponents = frame.set_index(["pipeline", "z"])["exponent"]
    comparisons = [
        logarithm(f"{label}, {name}, z = {z}", published, exponents[name, z], INFERRED, divisor=z)
        for name, z, published in [
            ("fixed slack", 64, "0.141"),
            ("fixed slack", _LARGEST_Z, "1.003"),
            ("magnitude gate only", _LARGEST_Z, "0.274"),
            ("fast slack", _LARGEST_Z, "0.989"),
        ]
    ]
    total = rows_of(frame, "fixed slack").set_index("z")["mse_over_E"]
    comparisons.append(
        relative(f"Total MSE / E at z = {_LARGEST_Z}", "8", total[_LARGEST_Z], INFERRED)
    )
    figure, (ax,) = risk_panels(frame, "z", {"exponent": label}, xlabel=_Z_LABEL, ylim=(0, 1.2))
    # A wrong repair needs M to be off by 2h with the diagnostic gate, and by h without it.
    level_guide(ax, 1.1, "limit with the diagnostic gate, 2h²/(ητ)")
    level_guide(ax, 1.1 / 4, "limit without it, h²/(2ητ)")
    remark = (
        f"Total MSE / E is near 8 only once wrong signs are negligible. At z = 64 it is "
        f"{total[64]:.0f}, as the published exponent of 0.141 itself implies."
    )
    return SuiteResult(frame, figure, comparisons, remark)


def gating(runner: SuiteRunner) -> SuiteResult:
    """The gate on a clean, magnitude-rich grid.

    Our grid: k = 2¹⁴, 2¹⁸ and 2²², z = 16 to 1024, and h²/η = 1.1, 2, 4 and 8. The gate removes
    wrong signs that were already too rare to count in the total.
    """
    results = runner.evaluate(
        {"diagnostic gate": _pipeline(), "magnitude gate only": _pipeline(gate=False)},
        {"k": [2**14, 2**18, 2**22], "z": [16, 64, 256, 1024], "h2_per_eta": [1.1, 2, 4, 8]},
        derive=_DERIVE,
    )
    paired = results.compare("magnitude gate only")[["difference", "ratio", "ratio_se"]]
    frame = results.frame.join(paired)
    change = (paired["ratio"] - 1).abs().max()
    shown = frame.query("k == 2**18 and h2_per_eta == 1.1")
    ys = dict.fromkeys(["assessment_mse", "log_wrong_sign_mse"])
    figure, _ = risk_panels(shown, "z", ys, xlabel=_Z_LABEL, title="k = 2¹⁸, h² = 1.1η")
    comparison = direction(
        "Largest change that the diagnostic gate makes to the total MSE",
        "under 4e-24",
        f"{change:.1g} of the MSE",
        "under 1% of the MSE",
        change < 0.01,
    )
    remark = (
        "Our integration does not aim at the rare draws in which the gate closes on a right sign. "
        "It shows that the change is negligible, and does not measure its size."
    )
    return SuiteResult(frame, figure, [comparison], remark)


def _count_gated(results: Results, row: int) -> int:
    """Return in how many ordinary draws the threshold d(Q) is positive."""
    evidence = FixedDirect().fit(results.scenario(row)).sample(PAPER_DRAWS, results.seed)
    return int(np.sum(results.pipeline(row).clone_part("learner").threshold(evidence) > 0))


def variance_bound(runner: SuiteRunner) -> SuiteResult:
    """A loose variance bound.

    Diagnostic abstention with the fast slack† at k = 16384, with V* = 4 and 16 and z = 16, 64 and
    256. The published figures are at h² = 1.1η; six more values of h², which make up the 42 cells,
    are our choice.
    """
    grid = {
        "k": [16384],
        "z": [16, 64, 256],
        "h2_per_eta": [0.5, 0.9, 1, 1.1, 1.5, 2, 4],
        "learner__variance_bound": [4, 16],
    }
    results = runner.evaluate({"abstention": _pipeline()}, grid, derive=_DERIVE)
    frame = results.frame
    frame["gated_draws"] = [_count_gated(results, row) for row in frame.index]
    published = rows_of(frame, "abstention", h2_per_eta=1.1)
    comparisons = []
    for bound, tail in [(4, "-130.3"), (16, "-78.6")]:
        row = rows_of(published, "abstention", z=256, learner__variance_bound=bound).iloc[0]
        where = f"at z = 256, V* = {bound}"
        comparisons += [
            logarithm(f"Log wrong-sign MSE {where}", tail, row["log_wrong_sign_mse"], INFERRED),
            relative(f"Total MSE {where}", "3.75e-12", row["assessment_mse"], INFERRED),
        ]
    gated = published.query("z < 256")["gated_draws"].sum()
    quantity = "Draws with d(Q) > 0 at z = 16 and 64"
    comparisons.append(within(quantity, "0", gated, 0, INFERRED))
    figure, axes = new_figure(columns=3)
    # Below the threshold the rule hardly ever repairs, and its tail is off any useful scale.
    shown = frame.query("h2_per_eta >= 1")
    shown = shown.assign(pipeline="V* = " + shown["learner__variance_bound"].astype(str))
    for ax, (z, rows) in zip(axes, shown.groupby("z"), strict=True):
        RiskDisplay.from_results(rows, "h2_per_eta", "log_wrong_sign_mse", by=[], ax=ax)
        ax.set(xlabel="h² / η", title=f"z = {z}")
    return SuiteResult(frame, figure, comparisons)
