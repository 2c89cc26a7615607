"""The fields of a `VectorEvidence`, from summaries that are matched by label."""

from typing import Any

import numpy as np
import pandas as pd

from repairkit.model import labelled
from repairkit.model.vector_checks import split_covariance


def vector_summary_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `VectorEvidence.from_summary` as arrays in one order."""
    if (given["experimental_se"] is None) == (given["experimental_cov"] is None):
        raise ValueError("Give either experimental_se or experimental_cov, and not both.")
    labels = _labels(given)
    fields: dict[str, Any] = {
        name: labelled.align_whole(name, given[name], labels)
        for name in ("observational_coef", "observational_se", "reference", "importance")
        if given[name] is not None
    }
    if given["features"] is not None:
        features = labelled.align_features(given["features"], labels)
        fields |= {"features": features, "feature_names": tuple(features.columns)}
    return fields | _experiment(given, labels) | {"labels": labels}


def _labels(given: dict[str, Any]) -> pd.Index:
    """Return the log's labels, or else the experiment's if it has all effects, or positions."""
    coefs = given["observational_coef"]
    labels = labelled.labels_of("observational_coef", coefs)
    if labels is None and np.ndim(coefs) != 1:
        raise ValueError(
            "observational_coef must be a Series, a dict or a list, with one number for each "
            f"effect; got shape {np.shape(coefs)}. For one effect use Evidence."
        )
    if labels is None:
        labels = labelled.labels_of("experimental_coef", given["experimental_coef"])
    return labels if labels is not None and len(labels) == len(coefs) else pd.RangeIndex(len(coefs))


def _experiment(given: dict[str, Any], labels: pd.Index) -> dict[str, Any]:
    """Return the experiment's fields. An effect with no estimate gets an infinite error."""
    coefs = labelled.align("experimental_coef", given["experimental_coef"], labels)
    order = labelled.labels_of("experimental_coef", given["experimental_coef"])
    order = labels if order is None else order
    covariance, source = None, "experimental_se"
    if given["experimental_cov"] is None:
        se = labelled.align(source, given[source], labels, order)
    else:
        source = "experimental_cov"
        covariance = labelled.align_matrix(source, given[source], labels, order)
        se = covariance.diagonal()
    is_tested = ~np.isnan(coefs) & ~np.isposinf(se)
    labelled.require_present(source, is_tested & np.isnan(se), labels)
    fields: dict[str, Any] = {"experimental_coef": np.where(is_tested, coefs, 0.0)}
    if covariance is None:
        fields["experimental_se"] = np.where(is_tested, se, np.inf)
    else:
        fields["experimental_se"], fields["correlation"] = split_covariance(covariance, is_tested)
    if given["dof"] is not None:
        dof = labelled.align("dof", given["dof"], labels, order)
        labelled.require_present("dof", is_tested & np.isnan(dof), labels)
        fields["dof"] = np.where(is_tested, dof, np.inf)
    return fields
