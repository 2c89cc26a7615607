"""Coverage, and false verdicts of "improved", for experiments as they are really run.

Run as ``python -m benchmarks.designs [DRAWS] [--hillstrom PATH]``. PATH is Kevin Hillstrom's
MineThatData e-mail trial, as a CSV file, whose rows then stand in for the simulated people.

Each design draws an unconfounded log and an experiment from a finite set of people whose two
potential outcomes are known, so the true effect is a plain average. "Improved" is false if the
repair is further from it than the reference.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from repairkit import Evidence, RepairPipeline

LOG_ROWS = 5000


def simulated_people(rng, count=400_000):
    """Return people in three groups, whose outcome and effect depend on the group and on x."""
    group, x = rng.integers(3, size=count), rng.standard_normal(count)
    untreated = np.take([0, 3, 0], group) + x + np.abs(x) + rng.standard_normal(count)
    effect = np.take([0.5, 2.5, 1.0], group) + np.maximum(x, 0) + 0.5 * rng.standard_normal(count)
    return _people(rng, group, x, untreated, untreated + effect)


def hillstrom_people(rng, path, outcome):
    """Return each customer with no e-mail, paired with a like one who got the men's e-mail."""
    table = pd.read_csv(path)
    table["group"] = table.mens + 2 * table.womens - 1
    cells = ["group", "history_segment", "newbie"]
    control, mailed = (table[table.segment == arm] for arm in ("No E-Mail", "Mens E-Mail"))
    partners = mailed.groupby(cells)[outcome].agg(list)
    treated = [rng.choice(partners[cell]) for cell in control[cells].itertuples(index=False)]
    x = np.log(control.history.to_numpy())
    outcomes = control[outcome].to_numpy(float), np.array(treated, float)
    return _people(rng, control.group.to_numpy(), (x - x.mean()) / x.std(), *outcomes)


def _people(rng, group, x, untreated, treated):
    left = rng.random(len(x)) < 0.5
    return {
        "code": group,
        "half": group / 2,
        # Each of these codes lies in one group, and a slope on them says nothing of which.
        **{f"of_{3 * k}": group + 3 * rng.integers(k, size=len(x)) for k in (17, 33, 100)},
        # Only together do these two show who is in the middle group.
        "left": left,
        "right": left ^ (group == 1),
        "x": x,
        "shop": 50 * group + rng.integers(50, size=len(x)),
        # Those who would comply have larger x, and so other outcomes and effects.
        "reluctance": special.ndtr(rng.standard_normal(len(x)) * 0.8 - 0.6 * x),
        "untreated": untreated,
        "treated": treated,
        **{f"of_{3 * k}": group + 3 * rng.integers(k, size=len(x)) for k in (67, 150)},
    }


@dataclass
class Design:
    """How an experiment is run, and the arguments that describe it."""

    arguments: dict
    rows: int = 2000
    #: Each group's chance of being assigned, and what x adds to its logit.
    chances: tuple = (0.5, 0.5, 0.5)
    tilt: float = 0.0
    #: What being far from the middle of x adds to that logit.
    bulge: float = 0.0
    #: Each group's relative chance of being in the experiment, and x's part in its logit.
    mix: tuple = (1, 1, 1)
    selection: float = 0.0
    compliance: float = 1.0
    clusters: int = 0
    log_chances: tuple = (0.5, 0.5, 0.5)
    #: What the product of x and being in the middle group adds to the log's logit.
    log_tilt: float = 0.0
    #: For a normal dose, its spread in each group, and the size of the blocks within a group.
    spreads: tuple = ()
    block: int = 0

    def inclusion(self, people):
        chance = np.take(self.mix, people["code"]) * special.expit(self.selection * people["x"])
        return chance / chance.sum()

    def true_effect(self, people):
        is_everyone = "weights" in self.arguments or "population" in self.arguments
        weights = np.ones(len(people["x"])) if is_everyone else self.inclusion(people)
        weights = weights * (people["reluctance"] < self.compliance)
        return np.average(people["treated"] - people["untreated"], weights=weights)


def draw_table(rng, people, chosen, chance, compliance=1.0, sites=None):
    table = {name: values[chosen] for name, values in people.items()}
    noise, draws = 0.0, rng.random(len(chosen))
    if sites is not None:
        spread = people["untreated"][:1000].std()
        noise, draws = 0.3 * spread * rng.standard_normal(sites.max() + 1)[sites], draws[sites]
        table["site"] = sites
    offered = draws < chance
    taken = offered & (table.pop("reluctance") < compliance)
    y = np.where(taken, table.pop("treated"), table.pop("untreated")) + noise
    table |= {name: pd.Categorical(table[at]) for name, at in (("group", "code"), ("shop", "shop"))}
    return pd.DataFrame(table | {"chance": chance, "offered": offered, "t": taken, "y": y})


def draw_doses(rng, people, chosen, design):
    chosen = chosen[np.argsort(people["code"][chosen], kind="stable")]
    untreated, treated, code = (people[name][chosen] for name in ("untreated", "treated", "code"))
    dose = rng.standard_normal(len(chosen)) * np.take(design.spreads, code)
    block = pd.Categorical(np.arange(len(chosen)) // design.block)
    return pd.DataFrame({"block": block, "t": dose, "y": untreated + dose * (treated - untreated)})


def draw_log(rng, people, design, rows):
    chosen = rng.integers(len(people["x"]), size=rows)
    code, x = people["code"][chosen], people["x"][chosen]
    logit = special.logit(np.take(design.log_chances, code)) + design.log_tilt * x * (code == 1)
    return draw_table(rng, people, chosen, special.expit(logit))


def draw_experiment(rng, people, design, chosen):
    if design.spreads:
        return draw_doses(rng, people, chosen, design)
    sites = None
    if design.clusters:
        chosen, sites = in_sites(rng, chosen, people["code"][chosen], design.clusters)
    logit, x = special.logit(np.take(design.chances, people["code"][chosen])), people["x"][chosen]
    chance = special.expit(logit + design.tilt * x + design.bulge * (np.abs(x) > 0.7))
    table = draw_table(rng, people, chosen, chance, design.compliance, sites)
    return table.assign(weight=1 / design.inclusion(table))


def in_sites(rng, chosen, groups, count):
    """Return people redrawn into sites of unequal sizes, each of one group, and their sites."""
    sizes = rng.lognormal(0, 0.5, count)
    sites = rng.choice(count, len(chosen), p=sizes / sizes.sum())
    members = np.array([rng.choice(chosen[groups == at], len(chosen)) for at in range(3)])
    return members[groups[sites], np.arange(len(chosen))], sites


def measure(design, people, draws, scale=1, seed=0):
    """Return the shares covered, falsely and at all "improved", "confounded", and unanswered."""
    rng, truth = np.random.default_rng(seed), design.true_effect(people)
    edges, figures = np.cumsum(design.inclusion(people)), []
    for _ in range(draws):
        log = draw_log(rng, people, design, LOG_ROWS * scale)
        chosen = np.searchsorted(edges, rng.random(design.rows * scale) * edges[-1])
        experiment = draw_experiment(rng, people, design, chosen)
        try:
            evidence = Evidence.from_frames(
                log, experiment, treatment="t", outcome="y", **design.arguments
            )
        except ValueError:
            continue
        report = RepairPipeline().fit(evidence).assess()
        if not evidence.no_verdict_reason:
            is_improved = report.verdict == "improved"
            is_worse = abs(report.coef - truth) >= abs(evidence.reference - truth)
            is_confounded = evidence.study.comparable and not report.confounding_interval.covers(0)
            is_covered = report.coef_interval.covers(truth)
            figures.append((is_covered, is_improved and is_worse, is_improved, is_confounded))
    return *np.mean(figures, axis=0), 1 - len(figures) / draws


GROSS, MILD = (0.5, 0.05, 0.8), (0.47, 0.53, 0.47)
BOTH, SITES = {"covariates": ["group", "x"]}, {"cluster": {"experimental": "site"}}
OFFER, CROSSED = {"assignment": "offered"}, {"covariates": ["left", "right"]}
FAIR, SPREADS = (0.4, 0.6, 0.4), (0.5, 2, 0.5)
DESIGNS = {
    "Unequal chances, by a covariate": Design({"covariates": "group"}, chances=GROSS),
    "The same, with integer codes": Design({"covariates": "code"}, chances=GROSS),
    "The same, with chances of 0.47 and 0.53": Design({"covariates": "code"}, chances=MILD),
    "The same, in 150 rows": Design({"covariates": "code"}, rows=150, chances=(0.5, 0.15, 0.8)),
    "Codes of 0, 0.5 and 1, chances of 0.47 and 0.53": Design({"covariates": "half"}, chances=MILD),
    "99 codes, 0.47 and 0.53": Design({"covariates": "of_99"}, chances=MILD),
    "51 codes in 800 rows, 0.4 and 0.6": Design({"covariates": "of_51"}, 800, chances=FAIR),
    "300 codes in 800 rows, 0.4 and 0.6": Design({"covariates": "of_300"}, 800, chances=FAIR),
    "Two crossed covariates, 0.47 and 0.53": Design(CROSSED, chances=MILD),
    "Bands of a number, 0.5 and 0.56": Design({"covariates": "x"}, bulge=0.25),
    "Chances that follow a group and a number": Design(BOTH, chances=(0.5, 0.3, 0.7), tilt=0.8),
    "Unequal chances in the log": Design(BOTH, log_chances=GROSS),
    "The log's chances follow crossed covariates": Design(CROSSED, log_chances=(0.2, 0.8, 0.2)),
    "The log's chances follow a product": Design(BOTH, log_tilt=1.5),
    "Another mix of people": Design(BOTH, mix=(1, 6, 1), selection=1),
    "A slightly other mix": Design(BOTH, mix=(1, 1.2, 1), selection=0.2),
    "Another mix, named only for the experiment": Design(
        {"covariates": {"experimental": "group"}}, mix=(1, 3, 1)
    ),
    "A dose in `strata` of 3, unequal spreads": Design(
        {"strata": "block"}, 900, spreads=SPREADS, block=3
    ),
    "A dose in levels of 8, unequal spreads": Design(
        {"covariates": {"experimental": "block"}}, 800, spreads=SPREADS, block=8
    ),
    "`strata`, 150 of them": Design({"strata": "shop"}, rows=3000, chances=(0.5, 0.25, 0.75)),
    "`propensity`, mostly 0.05 to 0.95": Design({"propensity": "chance"}, tilt=1.5),
    "`propensity`, mostly 0.45 to 0.55": Design({"propensity": "chance"}, tilt=0.1),
    "`propensity` and covariates, 300 rows": Design({"propensity": "chance"} | BOTH, 300, tilt=1),
    "`weights`, very unequal": Design({"weights": "weight"}, mix=(6, 1, 6), selection=1),
    "`weights`, nearly equal": Design({"weights": "weight"} | BOTH, mix=(1, 1.2, 1)),
    "`population`, far": Design({"population": "observational"} | BOTH, mix=(6, 1, 6), selection=1),
    "`population`, near": Design({"population": "observational"} | BOTH, mix=(1, 1.2, 1)),
    "`population` with the same margins": Design(
        {"population": "observational"} | CROSSED, mix=(1, 6, 1)
    ),
    "`assignment`, 40% comply": Design(OFFER, compliance=0.4),
    "`assignment`, 90% comply": Design(OFFER | BOTH, compliance=0.9),
    "`assignment`, weak: 2% comply": Design(OFFER, rows=500, compliance=0.02),
    "60 clusters, unequal chances": Design(BOTH | SITES, chances=(0.5, 0.3, 0.7), clusters=60),
    "All at once, in 100 clusters": Design(
        {"strata": "group", "covariates": "x", "propensity": "chance", "weights": "weight"}
        | OFFER
        | SITES,
        chances=(0.5, 0.3, 0.7),
        mix=(2, 1, 2),
        selection=0.5,
        compliance=0.6,
        clusters=100,
    ),
    "201 codes in 800 rows, 0.4 and 0.6": Design({"covariates": "of_201"}, 800, chances=FAIR),
    "201 codes in 800 rows, 0.47 and 0.53": Design({"covariates": "of_201"}, 800, chances=MILD),
    "450 codes in 800 rows, 0.4 and 0.6": Design({"covariates": "of_450"}, 800, chances=FAIR),
    "`propensity` and 150 levels": Design({"propensity": "chance", "covariates": "shop"}, tilt=1),
    "`weights` and 150 levels": Design({"weights": "weight", "strata": "shop"}, selection=1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", nargs="?", type=int, default=1000)
    parser.add_argument("--hillstrom", metavar="PATH")
    parser.add_argument("--outcome", default="visit", choices=["visit", "spend"])
    parser.add_argument("--only", default="", help="run the designs whose name holds this")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    if options.hillstrom:
        people = hillstrom_people(rng, options.hillstrom, options.outcome)
    else:
        people = simulated_people(rng)
    # Only one customer in a hundred spends anything, so that outcome needs more rows.
    scale = 8 if options.hillstrom and options.outcome == "spend" else 1
    print('| Design | Coverage | False "improved" | Any "improved" | "Confounded" | No answer |')
    print("|---" + "|---:" * 5 + "|")
    with threadpool_limits(1):
        for seed, (name, design) in enumerate(DESIGNS.items()):
            if options.only in name:
                shares = measure(design, people, options.draws, scale, seed)
                print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
