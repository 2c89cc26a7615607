"""The suites on the best assessment risk that an allowance permits."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from repairkit import RepairPipeline, theory
from repairkit.assessors import PooledQ, Posterior
from repairkit.learners import DiagnosticAbstention, SoftAbstention
from repairkit.minimax import lower_bound, sign_bound
from repairkit.paper.comparison import at_most_one, direction, stays_level
from repairkit.paper.pictures import level_guide, risk_panels
from repairkit.paper.suite import Search, SuiteResult, SuiteRunner, rows_of

_SOFT, _GATE = "soft abstention (ours)", "diagnostic gate"
_WINDOW: dict[str, Any] = {"color": "C0", "alpha": 0.12, "linewidth": 0, "label": "critical window"}
_EXPONENT = "X = −log(k² × worst assessment MSE)"


def _noisiest(size: float) -> float:
    """Return the largest diagnostic variance that the paper's clean class has at this |h|."""
    return 2.5 + size**2


def frontier(runner: SuiteRunner) -> SuiteResult:
    """The frontier.

    The paper puts the best worst-case assessment MSE at exp(−X)/k², with X = min(ℓ, 2z/U) to first
    order. We take k = 1024 and m = n = 2⁵⁰, so ℓ = 20.1, and enclose the best X between our lower
    bounds and a rule of ours. Each rule is drawn at z = k × its own worst learning MSE.
    """
    k, m = 1024, 2**50
    precision = theory.auxiliary_precision(m, m, k)
    richness, (low, high) = theory.log_richness(k, precision), theory.critical_window(k, precision)
    # A constant penalty suits the allowances below the window, and a threshold those above it.
    soft = [SoftAbstention(penalty=math.exp(-at) / k) for at in (2, 12, 18)]
    soft += [SoftAbstention(threshold=math.sqrt(z / k)) for z in (37, 50)]
    gates = [DiagnosticAbstention(z / k) for z in (8, 28, 64)]
    frame = runner.worst_cases(
        [Search(_SOFT, RepairPipeline(learner, Posterior()), m, k) for learner in soft]
        + [Search(_GATE, RepairPipeline(learner, PooledQ()), m, k) for learner in gates]
    )
    frame["z"] = k * frame["learning_mse"]
    frame["exponent"] = -np.log(k**2 * frame["assessment_mse"])
    # A bound at the largest allowance holds at every smaller one too.
    floor = lower_bound(frame["z"].max() / k, m, m, k, random_state=runner.seed).assessment_mse

    def largest_exponent(z: float) -> float:
        return -math.log(k**2 * max(floor, sign_bound(z / k, k, _noisiest)))

    frame["largest_exponent"] = frame["z"].map(largest_exponent)
    frame["first_order"] = [theory.frontier_exponent(z, k, precision) for z in frame["z"]]

    figure, (ax,) = risk_panels(frame, "z", {"exponent": _EXPONENT})
    z = np.linspace(frame["z"].min(), frame["z"].max(), 30)
    ax.plot(z, [largest_exponent(at) for at in z], "k", lw=1, label="no rule gets above this")
    first_order = [theory.frontier_exponent(at, k, precision) for at in z]
    ax.plot(z, first_order, "k:", label="the paper's min(ℓ, 2z/U)")
    ax.axvspan(low, high, **_WINDOW)
    ax.set(xscale="linear", xlabel="Scaled allowance z = kη")

    ours = rows_of(frame, _SOFT)
    below, above = ours[ours["z"] < low], ours[ours["z"] > high]
    slope = np.polyfit(below["z"], below["exponent"], 1)[0]
    level = above["exponent"].min(), above["largest_exponent"].max()
    comparisons = [
        direction(
            "Below the window, X rises with z",
            "slope 2/U = 0.8, to first order",
            f"slope {slope:.2f}",
            "within a factor of 2",
            0.4 < slope < 1.6,
        ),
        direction(
            "Above the window, X levels off",
            f"ℓ = {richness:.1f}, to first order",
            f"{level[0]:.1f} to {level[1]:.1f}",
            "varies by under 1, within 25% of ℓ",
            level[1] - level[0] < 1 and abs(level[0] / richness - 1) < 0.25,
        ),
    ]
    remark = (
        f"Our rule's X is within {(ours['largest_exponent'] - ours['exponent']).max():.1f} of the "
        "bound at every z. The paper's gate reaches the frontier only in the limit: here its X is "
        f"at most {rows_of(frame, _GATE)['exponent'].max():.1f}."
    )
    return SuiteResult(frame, figure, comparisons, remark)


def critical_window(runner: SuiteRunner) -> SuiteResult:
    """The critical window.

    Wrong signs stop mattering near the critical allowance, where ψ(z) = ℓ. At k = 4096 and for
    ℓ = 8 to 512 we find the z at which sign_bound falls to E. With less allowance no rule has a
    risk of E. The paper gives the window's width only to order; the shaded constant of 1 is ours.
    """
    frame = pd.DataFrame([_crossing(4096, 2.0**power) for power in range(3, 10)])
    labels = {"ratio": "z / critical allowance", "offset": "(ψ(z) − ℓ) / √(ℓ log ℓ)"}
    figure, axes = risk_panels(frame, "richness", labels, xlabel="Richness ℓ")
    ends = (frame[end] / frame["critical"] for end in ("low", "high"))
    axes[0].fill_between(frame["richness"], *ends, **_WINDOW)
    level_guide(axes[0], 1, "critical allowance")
    axes[1].axhspan(-1, 1, **_WINDOW)
    ratio, offset = frame["ratio"], frame["offset"].abs()
    comparisons = [
        direction(
            "z / critical allowance, at ℓ = 32 and 512",
            "tends to 1",
            f"{ratio[2]:.2f} and {ratio.iloc[-1]:.2f}",
            "nearer to 1 at the larger ℓ",
            abs(ratio.iloc[-1] - 1) < abs(ratio[2] - 1),
        ),
        direction(
            "|ψ(z) − ℓ| / √(ℓ log ℓ)",
            "bounded",
            f"{offset.min():.2f} to {offset.max():.2f}",
            "below 2 at every ℓ",
            offset.max() < 2,
        ),
    ]
    remark = (
        f"The crossing is inside our window at {(offset < 1).sum()} of {len(offset)} values of ℓ. "
        "Its scaled distance still grows slowly at the last, so a limit is suggested, not shown."
    )
    return SuiteResult(frame, figure, comparisons, remark)


def _crossing(k: int, richness: float) -> dict[str, object]:
    """Return the z at which the sign's bound equals E, and where that lies in the window."""
    precision = math.exp(-richness) / k**2

    def log_excess(z: float) -> float:
        return math.log(sign_bound(z / k, k, _noisiest) / precision)

    critical = theory.critical_allowance(k, precision)
    low, high = theory.critical_window(k, precision)
    z = optimize.brentq(log_excess, critical / 2, critical, rtol=1e-4)
    offset = (theory.sign_exponent(z, k) - richness) / math.sqrt(richness * math.log(richness))
    keys = {"pipeline": "where the sign's bound falls to E", "k": k, "richness": richness}
    window = {"critical": critical, "low": low, "high": high, "ratio": z / critical}
    return keys | {"target": "gain", "status": "ok", "z": z, "offset": offset} | window


def selective(runner: SuiteRunner) -> SuiteResult:
    """The selective rule.

    The paper's selective rule has a risk of order E at η = 48V*ℓ/k. Its threshold is not given, so
    we take the magnitude gate, at k = 2¹² to 2²⁴. Beside it is the same rule at a fixed z = 16.
    """
    counts = [2**12, 2**18, 2**24]
    precisions = {k: theory.auxiliary_precision(k**3, k**3, k) for k in counts}
    logarithmic, fixed = "η = 48V*ℓ/k", "η = 16/k"
    etas = {(logarithmic, k): 48 * 4 * theory.log_richness(k, precisions[k]) / k for k in counts}
    etas |= {(fixed, k): 16 / k for k in counts[::2]}
    frame = runner.worst_cases(
        Search(name, RepairPipeline(DiagnosticAbstention(eta, gate=False), PooledQ()), k**3, k)
        for (name, k), eta in etas.items()
    )
    frame["eta"] = [etas[key] for key in zip(frame["pipeline"], frame["k"], strict=True)]
    frame["learning_ratio"] = frame["learning_mse"] / frame["eta"]
    frame["mse_over_E"] = frame["assessment_mse"] / frame["k"].map(precisions)
    labels = {"mse_over_E": "Worst assessment MSE / E", "learning_ratio": "Worst learning MSE / η"}
    figure, axes = risk_panels(frame, "k", labels)
    axes[1].set_ylim(0, 1.15)
    level_guide(axes[1], 1, "the allowance")
    rule = rows_of(frame, logarithmic)
    comparisons = [
        stays_level(labels["mse_over_E"], rule["mse_over_E"]),
        at_most_one(labels["learning_ratio"], rule["learning_ratio"].max()),
    ]
    return SuiteResult(frame, figure, comparisons)
