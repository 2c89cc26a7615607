"""A table read by the roles of its columns, checked and ready for regression."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import design_columns
from repairkit.tables.reading.coding import (
    code_treatment,
    read_covariate,
    read_outcome,
    read_treatment,
)
from repairkit.tables.reading.column import Column, count_of
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.missing import complete_rows, uneven_loss
from repairkit.tables.reading.roles import Roles
from repairkit.tables.reading.screening import refuse_identifier

#: Rows to spare after the coefficients are fitted.
LEAST_SPARE_ROWS = 3
LEAST_CLUSTERS = 5
#: Leaving out one row of a pair doubles the variance, so many small strata are left out whole.
_SMALL_STRATUM, _MANY_STRATA = 4, 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Complete rows, with a column or None for each role. A sample at one dose has no treatment."""

    name: str
    outcome: Column
    treatment: Column | None = None
    covariates: list[Column]
    traits: list[Column] = field(default_factory=list)
    cluster: Column | None = None
    strata: Column | None = None
    propensity: Column | None = None
    #: Each row's chance of every arm for which one was stated, whichever arm it got.
    chances: list[Column] = field(default_factory=list)
    weights: Column | None = None
    assignment: Column | None = None
    segment: Column | None = None
    control_label: Any = None
    notes: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return len(self.outcome.values)

    @property
    def n_units(self) -> int:
        """The number of clusters, or else of rows."""
        return self.cluster.n_levels if self.cluster else self.n_rows

    @property
    def randomised(self) -> Column | None:
        """The assignment if there is one, and else the treatment."""
        return self.assignment or self.treatment

    @property
    def states_chances(self) -> bool:
        """Whether the user said what the chance of treatment follows."""
        return self.name == "experimental" and bool(self.strata or self.propensity)

    def subset(self, rows: NDArray[Any]) -> Self:
        """Return some of the rows."""
        changes: dict[str, Any] = {}
        for role, held in vars(self).items():
            if isinstance(held, Column):
                changes[role] = held.subset(rows)
            elif isinstance(held, list):
                changes[role] = [column.subset(rows) for column in held]
        return replace(self, **changes).with_ordered_levels()

    def with_ordered_levels(self) -> Self:
        """Return the sample with levels in a fixed order, since a fit may look at the first few."""
        covariates = [column.commonest_first() for column in self.covariates]
        return replace(
            self, covariates=covariates, strata=self.strata and self.strata.commonest_first()
        )


def read_sample(
    frame: Any, name: str, roles: Roles, *, drop: bool = False, fixed_dose: bool = False
) -> Sample:
    """Read and check the columns that have a role.

    Parameters
    ----------
    frame : DataFrame
        A pandas or polars frame, or an Arrow table. It is never changed.
    name : str
        What messages call this sample.
    roles : Roles
        The columns to read.
    drop : bool, default=False
        Leave out incomplete rows, with a note, and do not refuse them.
    fixed_dose : bool, default=False
        Whether all rows have one dose. The treatment column may then be absent.
    """
    if isinstance(roles.propensity, Mapping):
        raise TypeError("With two arms, propensity is one column or float: the treated arm's.")
    sample = read_rows(frame, name, roles, drop=drop, fixed_dose=fixed_dose)
    require_rows(name, sample.n_rows, 1 if fixed_dose else 2, sample.notes)
    if not fixed_dose:
        return check_units(code_arms(sample, roles.treated))
    if sample.treatment and sample.treatment.values.min() != sample.treatment.values.max():
        raise sample.treatment.error(
            "varies, but cheap rows must all have one dose. Rows with a randomised dose belong "
            "in the experimental sample."
        )
    return check_units(replace(sample, treatment=None))


def read_rows(
    frame: Any, name: str, roles: Roles, *, drop: bool = False, fixed_dose: bool = False
) -> Sample:
    """Return the complete rows, with the treatment and the assignment as they were typed."""
    reader = FrameReader(frame, name)
    columns = _read_roles(reader, roles, fixed_dose)
    covariates = [read_covariate(reader, covariate) for covariate in roles.covariates]
    keep, note = complete_rows([*columns.values(), *covariates], drop=drop)
    dose = columns.get("assignment") or columns.get("treatment")
    if note and dose and keep is not None and name == "experimental":
        note += uneven_loss(dose, keep)
    others = [at for at in roles.traits if at in reader.names and at not in roles.covariates]
    # A trait never costs a row or a refusal. If it cannot describe the population, it is left out.
    traits = []
    for trait in others:
        with suppress(ValueError):
            traits.append(read_covariate(reader, trait))
    traits = [trait for trait in traits if _is_complete(trait, keep)]
    notes = (note,) if note else ()
    sample = Sample(name=name, covariates=covariates, traits=traits, notes=notes, **columns)
    if isinstance(roles.propensity, Mapping):
        names = [at for at in roles.propensity.values() if at in reader.names]
        sample = replace(sample, chances=[reader.read(at) for at in names])
    if keep is not None:
        sample = sample.subset(keep)
    if sample.weights and sample.n_rows:
        design_columns.check_weights(sample.weights)
    return sample


def code_arms(sample: Sample, treated: Any) -> Sample:
    """Return the sample with its treatment and assignment as numbers that fit its propensity."""
    assert sample.treatment is not None
    treatment, control_label = code_treatment(sample.treatment, treated)
    assignment = sample.assignment and design_columns.code_assignment(
        sample.assignment, treated, needs_order=bool(sample.propensity)
    )
    if sample.propensity:
        design_columns.check_propensity(sample.propensity, assignment or treatment, sample.cluster)
        sample = replace(sample, chances=[sample.propensity])
    return replace(sample, treatment=treatment, assignment=assignment, control_label=control_label)


def check_units(sample: Sample) -> Sample:
    """Refuse IDs as covariates, and too few clusters."""
    cluster = sample.cluster
    for covariate in filter(None, (*sample.covariates, sample.strata)):
        refuse_identifier(covariate)
    if cluster and cluster.n_levels < LEAST_CLUSTERS:
        raise cluster.error(
            f"has too few clusters: {cluster.n_levels}, where clustered errors need at least "
            f"{LEAST_CLUSTERS}."
        )
    return sample


def ready_to_fit(sample: Sample) -> Sample:
    """Return the rows that have weight, with small strata such as matched pairs as clusters."""
    if sample.weights and not sample.weights.values.all():
        weights, sample = sample.weights, check_units(sample.subset(sample.weights.values > 0))
        if sample.randomised and sample.randomised.ends[0] == sample.randomised.ends[1]:
            raise weights.error("gives weight to one arm only, so no effect can be measured.")
    sample = sample.with_ordered_levels()
    strata = sample.strata
    if not strata or sample.cluster or strata.n_levels < _MANY_STRATA:
        return sample
    are_small = np.bincount(strata.values).max() <= _SMALL_STRATUM
    return replace(sample, cluster=strata) if are_small else sample


def require_rows(
    sample: str, rows: int, coefficients: int, notes: tuple[str, ...], columns: str = ""
) -> None:
    """Refuse a sample that leaves too few rows to measure the noise."""
    if rows < coefficients + LEAST_SPARE_ROWS:
        raise ValueError(
            f"The {sample} sample has too few rows: {rows:,}, where fitting "
            f"{count_of(coefficients, 'coefficient')}{columns} needs at least "
            f"{coefficients + LEAST_SPARE_ROWS:,}. {' '.join(notes)}".rstrip()
        )


def _read_roles(reader: FrameReader, roles: Roles, fixed_dose: bool) -> dict[str, Any]:
    def is_wanted(role: str, *names: Hashable) -> bool:
        return role not in roles.optional or set(names) <= set(reader.names)

    columns: dict[str, Column] = {}
    if not fixed_dose or roles.treatment in reader.names:
        columns["treatment"] = read_treatment(reader, roles.treatment)
    columns["outcome"] = read_outcome(reader, roles.outcome)
    if roles.cluster is not None:
        columns["cluster"] = reader.read_labels(roles.cluster)
    if roles.strata and is_wanted("strata", *roles.strata):
        columns["strata"] = design_columns.read_groups(reader, roles.strata)
    if roles.weights is not None and is_wanted("weights", roles.weights):
        columns["weights"] = design_columns.read_numbers(reader, roles.weights, "weight")
    if roles.assignment is not None:
        columns["assignment"] = read_treatment(reader, roles.assignment)
    if roles.propensity is not None:
        randomised = columns.get("assignment") or columns["treatment"]
        columns["propensity"] = design_columns.read_chances(reader, roles.propensity, randomised)
    if roles.by:
        columns["segment"] = design_columns.read_groups(reader, roles.by)
    return columns


def _is_complete(column: Column, keep: NDArray[np.bool_] | None) -> bool:
    present, _ = complete_rows([column], drop=True)
    return present is None or (keep is not None and bool(present[keep].all()))
