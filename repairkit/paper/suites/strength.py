"""The suite on the residual strength |h|ᵖ."""

from repairkit import RepairPipeline
from repairkit.assessors import JointStrength, MeanStrength, VarianceStrength
from repairkit.paper.comparison import direction
from repairkit.paper.pictures import new_figure
from repairkit.paper.suite import SuiteResult, SuiteRunner
from repairkit.plotting import RiskDisplay

_POWER = "assessor__power"
#: With m = n = k^growth, these fall in the three regimes.
_GROWTH_NAMES = {1: "k", 1.5: "k√k", 3: "k³"}


def strength(runner: SuiteRunner) -> SuiteResult:
    """Residual strength.

    Our 27 cells: p = 1.25, 1.5 and 1.75, k = 2⁸, 2¹⁴ and 2²⁰, and m = n = k, k√k and k³, one for
    each regime. A cell's risk is the largest over 36 values of h. The three methods and their rates
    are our reconstruction.
    """
    methods = {"joint": JointStrength(), "mean": MeanStrength(), "variance": VarianceStrength()}
    frame = runner.evaluate(
        {name: RepairPipeline(assessor=method) for name, method in methods.items()},
        {
            _POWER: [1.25, 1.5, 1.75],
            "growth": list(_GROWTH_NAMES),
            "k": [2**8, 2**14, 2**20],
            "h": [0, *(2 ** (-step / 2) for step in range(35))],
        },
        derive={"m": lambda k, growth: round(k**growth), "n": lambda m: m},
        rtol=1e-2,
    ).frame
    cell = [_POWER, "growth", "k"]
    largest = frame.loc[frame.groupby(["pipeline", *cell], sort=False)["assessment_mse"].idxmax()]
    risks = largest.pivot(index=cell, columns="pipeline", values="assessment_mse")
    comparisons = []
    for rival, published in [("mean", "21 of 27"), ("variance", "26 of 27")]:
        wins = risks["joint"] < risks[rival]
        quantity = f"Cells where the joint method beats the {rival} method"
        found = f"{wins.sum()} of {len(wins)}"
        comparisons.append(
            direction(quantity, published, found, "more than half", wins.mean() > 0.5)
        )

    figure, axes = new_figure(columns=3, sharey=True)
    for ax, growth in zip(axes, _GROWTH_NAMES, strict=True):
        shown = largest[(largest[_POWER] == 1.5) & (largest["growth"] == growth)]
        RiskDisplay.from_results(shown, "k", by=[], ax=ax)
        ax.set(
            title=f"m = n = {_GROWTH_NAMES[growth]}, p = 1.5",
            ylabel="Largest MSE over 36 values of h",
        )
    excess = (risks["joint"] / risks[["mean", "variance"]].min(axis=1)).max()
    losses = (risks["joint"] >= risks["variance"]).xs(3, level="growth")
    remark = (
        f"At m = n = k³ the variance method is the better one in {losses.sum()} of {len(losses)} "
        f"cells. The joint method's largest MSE is at most {excess:.2g} times the better rival's."
    )
    return SuiteResult(frame, figure, comparisons, remark)
