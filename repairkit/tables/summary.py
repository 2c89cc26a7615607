"""From a user's tables to the fields of an `Evidence`."""

import math
from dataclasses import replace
from typing import Any

from repairkit.tables.noise_variances import cheap_notes, variance_fields
from repairkit.tables.one_population import (
    choose_population,
    experimental_effect,
    observational_effect,
    population_name,
    population_notes,
    study_fields,
)
from repairkit.tables.reading import Sample, TableRoles, read_sample
from repairkit.tables.reading.agreement import dose_notes, require_agreement
from repairkit.tables.reading.sample import ready_to_fit
from repairkit.tables.standardising import Effect, Population, plain_effect
from repairkit.tables.validity import no_verdict_reason
from repairkit.validation import check_choice


def summarise_tables(
    observational: Any,
    experimental: Any,
    roles: TableRoles,
    *,
    cheap: Any = None,
    population: Any = None,
    missing: str = "raise",
    declares_identity: bool = False,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Estimate the effect in each table. Return the fields of the evidence and of its study."""
    check_choice("missing", missing, ("raise", "drop"))
    drop, has_log = missing == "drop", observational is not None
    has_cheap = cheap is not None and bool(getattr(cheap, "shape", (1,))[0])
    has_variances = has_log and roles.experimental.assignment is None
    if (has_cheap or declares_identity) and not has_variances:
        raise ValueError(
            "The variance identity compares the noise of the log with that of an experiment in "
            "which the treatment itself was randomised. With no log, or with assignment=, leave "
            "out cheap= and the bounds' contamination."
        )
    chosen, roles = choose_population(population, roles, has_log=has_log, drop=drop)
    samples = _read_samples(observational, experimental, cheap if has_cheap else None, roles, drop)
    log, experiment = samples.get("observational"), samples["experimental"]
    target = Population.of_sample(samples[chosen]) if isinstance(chosen, str) else chosen

    # The small samples go first, so that a refusal does not wait for the large one.
    tested = experimental_effect(experiment, target)
    pool = [tested.fit, *([plain_effect(samples["cheap"]).fit] if has_cheap else [])]
    observed = observational_effect(log, experiment, tested.population) if log else None

    notes = [note for sample in samples.values() for note in sample.notes] + [*target.notes]
    if declares_identity and experiment.outcome.two_values():
        notes.append(
            f"The outcome {experiment.outcome.name!r} is binary, so its variance follows its mean. "
            "The declared variance identity is unlikely to hold, even if its check passes."
        )
    notes += [*(dose_notes(log, experiment) if log else ()), *cheap_notes(*pool)]
    fields = {
        **_estimates(tested, observed),
        "n": samples["cheap"].n_rows if has_cheap else 0,
        "notes": (*notes, *population_notes(tested, observed)),
        "no_verdict_reason": no_verdict_reason(experiment, tested.specification),
    }
    if observed and has_variances:
        fields |= variance_fields(observed.fit, pool)
    return fields, {
        **study_fields(roles, log, experiment),
        "arms": _arms(experiment, roles.experimental.treated),
        "population": population_name(experiment, tested.population),
        "comparable": bool(observed and not observed.gaps),
        "first_stage": tested.first_stage,
    }


def _read_samples(
    observational: Any, experimental: Any, cheap: Any, roles: TableRoles, drop: bool
) -> dict[str, Sample]:
    samples = []
    if observational is not None:
        samples.append(read_sample(observational, "observational", roles.observational, drop=drop))
    samples.append(read_sample(experimental, "experimental", roles.experimental, drop=drop))
    if cheap is not None:
        optional = ("strata", "weights")
        cheap_roles = replace(roles.experimental, propensity=None, traits=(), optional=optional)
        samples.append(read_sample(cheap, "cheap", cheap_roles, drop=drop, fixed_dose=True))
    for sample in samples[1:]:
        require_agreement(samples[0], sample)
    return {sample.name: ready_to_fit(sample) for sample in samples}


def _arms(experiment: Sample, treated: Any) -> tuple[Any, Any] | None:
    if experiment.control_label is not None:
        return treated, experiment.control_label
    return (1, 0) if experiment.treatment and experiment.treatment.two_values() == (0, 1) else None


def _estimates(tested: Effect, observed: Effect | None) -> dict[str, Any]:
    fields = {
        "experimental_coef": tested.coef,
        "experimental_se": tested.se,
        "dof": tested.dof,
        "observational_variance_dof": 0,
        "experimental_variance_dof": 0,
    }
    if observed is None:
        return fields | {"observational_se": math.inf, "observational_dof": math.inf}
    return fields | {
        "observational_coef": observed.coef,
        "observational_se": observed.se,
        "observational_dof": observed.dof,
    }
