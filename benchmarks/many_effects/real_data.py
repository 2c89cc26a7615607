"""Many effects on real experiments, judged on held-out rows, over repeated splits.

Run as ``python -m benchmarks.many_effects.real_data [path of Hillstrom's e-mail trial as CSV]``.
Both logs are made from the trials' own rows, so the confounding is ours and the noise is real.
"""

import sys

import numpy as np
import pandas as pd

from examples.star_schools import judge, load_pupils, split
from repairkit import RepairPipeline, VectorEvidence
from repairkit.learners import Shrink

SPLITS = 20


def summarise(title, outcomes):
    reports, errors = zip(*outcomes, strict=True)
    errors = pd.DataFrame(errors)
    print(f"\n{title}: {np.median([len(each.coef) for each in reports]):.0f} effects")
    print(
        "  held-out error: " + ", ".join(f"{name} {at:.3g}" for name, at in errors.mean().items())
    )
    for against in ("reference", "experiment"):
        gains = [each.gains[against] for each in reports]
        seen = errors[against] - errors["repair"]
        print(
            f"  gain over the {against}: estimated {np.mean([at.estimate for at in gains]):.3g}, "
            f"held out {seen.mean():.3g} (se over splits {seen.sem():.2g}), "
            f"{pd.Series([at.verdict for at in gains]).value_counts().to_dict()}"
        )


def hillstrom(customers, outcome, rng):
    """Make a log whose e-mails went to recent buyers, and hide how recent they were."""
    part = rng.choice(3, len(customers), p=[0.4, 0.15, 0.45])
    is_mailed, is_recent = customers["segment"] != "No E-Mail", customers["recency"] <= 5
    is_logged = (is_mailed == is_recent) | (rng.random(len(customers)) < 0.25)
    roles = {"treatment": "segment", "control": "No E-Mail", "outcome": outcome}
    roles["by"] = ["channel", "zip_code"]
    log = customers[(part == 0) & is_logged]
    evidence = VectorEvidence.from_frames(log, customers[part == 1], **roles)
    report = RepairPipeline().fit(evidence).assess()
    effects = report.effects.assign(shrink=Shrink().fit(evidence).coef_)
    test = VectorEvidence.from_frames(log, customers[part == 2], **roles)
    effects["truth"] = pd.Series(test.experimental_coef, test.labels)
    effects["noise"] = pd.Series(test.experimental_se**2, test.labels)
    effects = effects[~effects.extrapolated & np.isfinite(effects.noise)]
    return report, {
        name: np.average(
            (effects[name] - effects.truth) ** 2 - effects.noise, weights=effects.importance
        )
        for name in ("reference", "experiment", "shrink", "repair")
    }


def main(path=None):
    rng, pupils = np.random.default_rng(1), load_pupils()
    summarise("Project STAR", [judge(*split(pupils, rng)) for _ in range(SPLITS)])
    for outcome in ("visit", "spend") if path else ():
        customers = pd.read_csv(path)
        title = f"Hillstrom, {outcome}"
        try:
            summarise(title, [hillstrom(customers, outcome, rng) for _ in range(SPLITS)])
        except ValueError as refusal:
            print(f"\n{title}: refused. {refusal}")


if __name__ == "__main__":
    main(*sys.argv[1:])
