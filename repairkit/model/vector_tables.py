"""The fields of a `VectorEvidence`, from the effects that two tables gave."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from repairkit.model.labelled import align_features, align_whole, name_some
from repairkit.model.study import Study
from repairkit.model.vector_checks import split_covariance
from repairkit.tables.effects import Effects

#: A report gives this many different reasons for effects that a table could not estimate.
_REASONS_SHOWN = 5


def vector_table_fields(
    effects: Effects, reference: Any, importance: Any, features: Any
) -> dict[str, Any]:
    """Return the fields. An effect with no reference is left out, and the notes say why."""
    labels = pd.Index(effects.labels)
    experiment, log = effects.experimental, effects.observational
    fields: dict[str, Any] = {
        "labels": labels,
        "experimental_coef": np.nan_to_num(experiment.coef),
        "experimental_se": experiment.se,
        "dof": np.where(np.isfinite(experiment.se), experiment.dof, np.inf),
        "importance": effects.shares,
    }
    is_kept = np.full(len(labels), True)
    if log is not None:
        is_kept = ~np.isnan(log.coef)
        fields |= {"observational_coef": log.coef, "observational_se": log.se}
    fields = {name: values[is_kept] for name, values in fields.items()}
    if importance is not None:
        fields["importance"] = align_whole("importance", importance, labels, is_kept)
    if reference is not None:
        fields["reference"] = align_whole("reference", reference, labels, is_kept)
        fields.setdefault("observational_coef", fields["reference"])
    if features is not None:
        frame = align_features(features, labels, is_kept)
        fields |= {"features": frame, "feature_names": tuple(frame.columns)}
    if experiment.covariance is not None:
        covariance = experiment.covariance[np.ix_(is_kept, is_kept)]
        is_tested = np.isfinite(fields["experimental_se"])
        _, fields["correlation"] = split_covariance(covariance, is_tested)
    left_out = {} if log is None else log.reasons
    untested = {label: why for label, why in experiment.reasons.items() if label not in left_out}
    notes = (
        *_grouped("The log gives no estimate for {}, so there is nothing to repair.", left_out),
        *_grouped("The experiment gives no estimate for {}.", untested),
    )
    return fields | {"notes": (*notes, *effects.notes), "study": Study(**effects.study)}


def _grouped(opening: str, reasons: Mapping[Hashable, str]) -> Iterator[str]:
    about: dict[str, list[Hashable]] = {}
    for label, reason in reasons.items():
        about.setdefault(reason, []).append(label)
    groups = list(about.items())
    for reason, labels in groups[:_REASONS_SHOWN]:
        yield f"{opening.format(name_some(labels))} {reason}"
    if rest := [label for _, labels in groups[_REASONS_SHOWN:] for label in labels]:
        yield opening.format(name_some(rest))
