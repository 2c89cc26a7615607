"""Evidence about many effects, from summaries and from tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from repairkit import Evidence, RepairPipeline, VectorEvidence

LOG = pd.Series({"a": 1.0, "b": 2.0, "c": 3.0})


def test_labels_are_matched_by_name():
    covariance = pd.DataFrame([[1, 4], [9, 1]], index=["c", "a"], columns=["a", "c"])
    evidence = VectorEvidence.from_summary(
        observational_coef=LOG,
        experimental_coef={"c": 30, "a": 10},
        experimental_cov=covariance,
        importance={"b": 1, "c": 2, "a": 1},
        features=pd.Series({"c": 7, "b": 6, "a": 5}),
    )
    assert_allclose(evidence.experimental_coef, [10, 2, 30])
    assert_allclose(evidence.experimental_se, [3, np.inf, 2])
    assert_allclose(evidence.correlation[0, 2], 1 / 6)
    assert_allclose(evidence.importance, [0.25, 0.25, 0.5])
    assert_allclose(evidence.features[:, 0], [5, 6, 7])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"experimental_coef": {"a": 1, "B": 2}}, "labels do not match.*'B'"),
        ({"experimental_se": {"a": 1, "b": 1}}, "experimental_se has no value for 'c'"),
        ({"importance": {"a": 1}}, "importance has no value for 'b', 'c'"),
        ({"experimental_coef": [1, 2]}, "each of 3 effects"),
        ({"experimental_coef": pd.Series([1, 2], ["a", "a"])}, "'a' repeat"),
        ({"experimental_coef": [None] * 3}, "No effect has an experimental estimate"),
        ({"experimental_coef": ["1", "2", "x"]}, "must hold numbers"),
        ({"experimental_se": [1, 0, 1]}, "must be > 0"),
        ({"experimental_cov": np.eye(3)}, "not both"),
        ({"experimental_se": None, "experimental_cov": np.ones((3, 3))}, "positive definite"),
        ({"experimental_se": None, "experimental_cov": np.tri(3)}, "symmetric"),
        ({"features": [1, 2]}, "a row for each of 3"),
    ],
)
def test_bad_summaries_are_refused_with_the_cause(change, message):
    given = {"observational_coef": LOG, "experimental_coef": LOG, "experimental_se": 1}
    with pytest.raises(ValueError, match=message):
        VectorEvidence.from_summary(**given | change)


def table(rows, seed, bias=0.0):
    rng = np.random.default_rng(seed)
    arm, x = rng.choice(["none", "mail", "call"], rows), rng.standard_normal(rows)
    y = (arm != "none") * (1 + bias) + x + rng.standard_normal(rows)
    return pd.DataFrame({"arm": arm, "region": rng.choice(["n", "s"], rows), "x": x, "y": y})


ROLES = {"treatment": "arm", "outcome": "y", "control": "none", "by": "region"}


def test_arms_keep_the_covariance_of_their_control():
    experiment = table(600, 1)
    evidence = VectorEvidence.from_frames(table(3000, 0, 1), experiment, **ROLES)
    cells = experiment.groupby(["arm", "region"]).y.agg(["mean", "var", "count"])
    # HC3 is the jackknife, whose variance of a mean has n - 1 in place of n.
    noise = cells["var"] / (cells["count"] - 1)
    covariance = evidence.pairs.noise.matrix()
    for row, (arm, region) in enumerate(evidence.labels):
        effect = cells["mean"][arm, region] - cells["mean"]["none", region]
        assert evidence.experimental_coef[row] == pytest.approx(effect)
        for column, (other, place) in enumerate(evidence.labels):
            expected = (place == region) * (
                noise["none", region] + (other == arm) * noise[arm, region]
            )
            assert covariance[row, column] == pytest.approx(expected, rel=0.02)


def test_a_segment_is_the_scalar_analysis_of_its_rows():
    tables = [frame.query("arm != 'call'") for frame in (table(3000, 0, 1), table(600, 1))]
    roles = {"treatment": "arm", "treated": "mail", "outcome": "y", "covariates": ["x"]}
    many = VectorEvidence.from_frames(*tables, by="region", **roles)
    one = Evidence.from_frames(*(frame.query("region == 's'") for frame in tables), **roles)
    for name in ("observational_coef", "experimental_coef", "experimental_se", "dof"):
        assert getattr(many, name)[many.labels.get_loc("s")] == pytest.approx(getattr(one, name))


def test_a_thin_segment_does_not_cost_the_others():
    log, experiment = table(3000, 0, 1), table(600, 1)
    log.loc[:300, "region"] = "thin"
    extra = pd.DataFrame({"arm": "mail", "region": ["thin"] * 5 + ["new"], "x": 0.0, "y": range(6)})
    evidence = VectorEvidence.from_frames(log, pd.concat([experiment, extra]), **ROLES)
    report = RepairPipeline().fit(evidence).assess()
    assert report.verdict == "improved"
    assert list(report.effects.query("extrapolated").index) == [("call", "thin"), ("mail", "thin")]
    assert "The experiment gives no estimate for ('call', 'thin')" in " ".join(report.notes)
    assert "The log gives no estimate for ('call', 'new')" in " ".join(report.notes)


def test_an_effect_that_is_left_out_needs_no_importance_reference_or_feature():
    log, experiment = table(3000, 0, 1), table(600, 1)
    experiment.loc[:100, "region"] = "new"
    kept = VectorEvidence.from_frames(log, experiment, **ROLES).labels
    given = pd.Series([1.0, 2.0, 3.0, 4.0], index=kept)[::-1]
    options = dict.fromkeys(("importance", "reference", "features"), given)
    evidence = VectorEvidence.from_frames(log, experiment, **ROLES, **options)
    for found in (10 * evidence.importance, evidence.reference, evidence.features[:, 0]):
        assert found == pytest.approx([1, 2, 3, 4])
    with pytest.raises(ValueError, match="importance has no value for"):
        VectorEvidence.from_frames(log, experiment, **ROLES, importance=given[1:])


def test_summaries_as_they_come_from_other_tools():
    labels = list("abc")
    features = {
        "start": pd.to_datetime(["2024-01-01", "2024-01-03", None]),
        "spend": [1.0, None, 5.0],
        "kind": ["x", None, "y"],
    }
    evidence = VectorEvidence.from_summary(
        observational_coef=pd.DataFrame({"roi": [1, 2, 3]}, labels),
        experimental_coef=[1, 1, 1],
        experimental_cov=np.eye(3) + 0.5 + 1e-6 * np.tri(3),
        features=pd.DataFrame(features, labels)[::-1],
    )
    day = 86_400
    assert evidence.features.tolist() == [[0, 1, 1, 0], [2 * day, 3, 0, 0], [day, 5, 0, 1]]
    assert evidence.reference.tolist() == [1, 2, 3]
    assert evidence.correlation[0, 1] == evidence.correlation[1, 0] == pytest.approx(1 / 3, 1e-5)
