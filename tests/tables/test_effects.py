"""Many effects from tables, against single fits and against one stacked regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from repairkit import Evidence
from repairkit.tables.effects import estimate_effects, grid
from repairkit.tables.reading import TableRoles


def trial(seed, rows=900):
    rng = np.random.default_rng(seed)
    arm, zone = rng.choice(["none", "mail", "call"], rows), rng.choice(["east", "west"], rows)
    x, site = rng.standard_normal(rows), rng.integers(30, size=rows)
    y = (arm == "mail") * (1 + x) + (arm == "call") * np.cos(site) + rng.standard_normal(rows)
    table = {"arm": arm, "zone": zone, "x": x, "site": site, "y": y + np.sin(site)}
    return pd.DataFrame(table | {"w": rng.uniform(1, 3, rows), "mailed": arm == "mail"})


LOG, EXPERIMENT = trial(0, 1500), trial(1)


def estimate(log=LOG, experiment=EXPERIMENT, control="none", by=None, population=None, **roles):
    roles = TableRoles.checked(**{"treatment": "arm", "outcome": "y"} | roles)
    return estimate_effects(log, experiment, roles, control=control, by=by, population=population)


def test_a_shared_control_gives_the_covariance_of_one_regression():
    found = estimate()
    x = np.column_stack([EXPERIMENT.arm == "call", EXPERIMENT.arm == "mail", EXPERIMENT.x**0])
    theirs = sm.OLS(EXPERIMENT.y.to_numpy(), x).fit(cov_type="HC3")
    assert found.labels == ["call", "mail"]
    assert found.experimental.coef == pytest.approx(theirs.params[:2])
    assert found.experimental.covariance == pytest.approx(theirs.cov_params()[:2, :2])


def test_shared_clusters_give_the_jackknife_covariance():
    def differences(table):
        means = table.groupby(["arm", "zone"]).y.mean().unstack()
        return (means.drop("none") - means.loc["none"]).to_numpy().ravel()

    found = estimate(by="zone", cluster="site")
    changes = np.array([differences(EXPERIMENT[EXPERIMENT.site != at]) for at in range(30)])
    changes -= differences(EXPERIMENT)
    assert found.labels[:3] == [("call", "east"), ("call", "west"), ("mail", "east")]
    assert found.experimental.covariance == pytest.approx(29 / 30 * changes.T @ changes)


@pytest.mark.parametrize(
    "design",
    [{"weights": "w", "propensity": 1 / 3}, {"cluster": "site"}, {"population": "observational"}],
    ids=str,
)
def test_each_segment_is_the_single_fit_of_its_rows(design):
    roles = {"treatment": "mailed", "covariates": "x"} | design
    found = estimate(control=None, by="zone", **roles)
    for at, zone in enumerate(found.labels):
        tables = (table[table.zone == zone] for table in (LOG, EXPERIMENT))
        single = Evidence.from_frames(*tables, outcome="y", **roles)
        for side in ("observational", "experimental"):
            assert getattr(found, side).coef[at] == pytest.approx(getattr(single, f"{side}_coef"))
            assert getattr(found, side).se[at] == pytest.approx(getattr(single, f"{side}_se"))
    assert (found.experimental.covariance is None) == ("cluster" not in design)
    assert found.shares.sum() == pytest.approx(1)


def test_all_arms_are_for_the_whole_population():
    found, x = estimate(covariates="x"), EXPERIMENT.x - EXPERIMENT.x.mean()
    arms = np.column_stack([EXPERIMENT.arm == "call", EXPERIMENT.arm == "mail", x**0])
    theirs = sm.OLS(EXPERIMENT.y.to_numpy(), np.hstack([arms, arms * x.to_numpy()[:, None]]))
    theirs = theirs.fit(cov_type="HC3")
    expected = theirs.cov_params()[:2, :2] + np.cov(np.outer(theirs.params[3:5], x)) / len(x)
    assert found.experimental.coef == pytest.approx(theirs.params[:2])
    assert found.experimental.covariance == pytest.approx(expected, rel=0.01)


def test_chances_of_several_arms_may_be_given_in_two_ways():
    rng, table = np.random.default_rng(0), EXPERIMENT.copy()
    table["p_mail"], draws = np.where(table.x > 0, 0.6, 0.1), rng.random(len(table))
    table["arm"] = np.select([draws < table.p_mail, draws > 0.8], ["mail", "call"], "none")
    chances = [table.p_mail, 0.2, 0.8 - table.p_mail]
    table["own"] = np.select([table.arm == arm for arm in ("mail", "call", "none")], chances)
    means = {arm: np.average(at.y, weights=1 / at.own) for arm, at in table.groupby("arm")}
    for propensity in ("own", {"mail": "p_mail", "call": 0.2}):
        found = estimate(None, table, propensity=propensity).experimental.coef
        assert found == pytest.approx(np.array([means["call"], means["mail"]]) - means["none"])
    with pytest.raises(ValueError, match="the chance of the row's own arm"):
        estimate(None, table, propensity="p_mail")


def test_each_arm_has_its_own_compliers():
    table = EXPERIMENT.assign(offer=EXPERIMENT.arm)
    table["arm"] = table.arm.where(table.x > 0, "none")
    found = estimate(None, table, assignment="offer").experimental
    pair = table[table.offer != "call"]
    single = Evidence.from_frames(
        None, pair, treatment="arm", treated="mail", outcome="y", assignment="offer", reference=0
    )
    assert found.coef[1] == pytest.approx(single.experimental_coef)
    assert 1 < found.se[1] / single.experimental_se < 1.2
    table.loc[table.index[table.offer == "call"][0], "arm"] = "mail"
    assert "third arm" in estimate(None, table, assignment="offer").experimental.reasons["call"]


def test_a_thin_segment_costs_only_itself():
    few, idle = (
        EXPERIMENT[:3].assign(zone="north"),
        EXPERIMENT[:20].assign(zone="south", arm="none"),
    )
    log = pd.concat([LOG, LOG.assign(zone="north"), LOG.assign(zone="sea")])
    found, clean = estimate(log, pd.concat([EXPERIMENT, few, idle]), by="zone"), estimate(by="zone")
    kept = [found.labels.index(label) for label in clean.labels]
    assert found.experimental.coef[kept] == pytest.approx(clean.experimental.coef)
    reasons = found.experimental.reasons
    assert "too few rows" in reasons["mail", "north"]
    assert "empty arm" in reasons["mail", "south"]
    assert "no rows" in reasons["mail", "sea"]
    assert {zone for _, zone in found.observational.reasons} == {"south"}


def test_arms_may_be_numbers_in_any_order():
    numbers = {"none": 0, "call": 1, "mail": 2}
    tables = (table.assign(arm=table.arm.map(numbers))[::-1] for table in (LOG, EXPERIMENT))
    found = estimate(*tables, control=0)
    assert found.labels == [1, 2]
    assert found.observational.coef == pytest.approx(estimate().observational.coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": None}, "as control="),
        ({"control": "placebo"}, "needs the control 'placebo'"),
        ({"treated": "mail"}, "but not both"),
        ({"by": "arm"}, "cannot also be in by"),
        ({"by": "x"}, "the limit is 100"),
        ({"experiment": EXPERIMENT[:5], "by": "zone"}, "gives no effect at all"),
    ],
)
def test_refusals_name_their_cause(options, message, monkeypatch):
    monkeypatch.setattr(grid, "MAX_EFFECTS", 100)
    with pytest.raises(ValueError, match=message):
        estimate(**options)
