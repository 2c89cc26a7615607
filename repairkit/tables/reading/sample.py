"""A table read by the roles of its columns, checked and ready for regression."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from repairkit.tables.reading.coding import (
    code_treatment,
    read_covariate,
    read_outcome,
    read_treatment,
)
from repairkit.tables.reading.column import Column, count_of
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.missing import complete_rows
from repairkit.tables.reading.screening import refuse_identifier

#: Rows to spare after the coefficients are fitted.
LEAST_SPARE_ROWS = 3
LEAST_CLUSTERS = 5


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Which column plays which part."""

    treatment: Hashable
    outcome: Hashable
    covariates: tuple[Hashable, ...] = ()
    cluster: Hashable | None = None
    treated: Any = None

    @classmethod
    def checked(
        cls, treatment: Any, outcome: Any, covariates: Any, cluster: Any, treated: Any
    ) -> Self:
        """Return the roles, if no column has two that conflict. One covariate needs no list."""
        if isinstance(covariates, str | bytes) or not isinstance(covariates, Iterable):
            covariates = [] if covariates is None else [covariates]
        covariates = list(covariates)
        named = [("treatment", treatment), ("outcome", outcome), ("cluster", cluster)]
        for role, name in (*named, *(("each covariate", name) for name in covariates)):
            if not isinstance(name, Hashable):
                raise TypeError(f"{role} must be the name of one column; got {name!r:.60}.")
        if not isinstance(treated, Hashable):
            raise TypeError(f"treated must be one label; got {treated!r:.60}.")
        for role, name, other, others in (
            ("outcome", outcome, "the treatment", [treatment]),
            ("outcome", outcome, "the cluster", [cluster]),
            ("outcome", outcome, "a covariate", covariates),
            ("treatment", treatment, "a covariate", covariates),
        ):
            if name is not None and name in others:
                raise ValueError(f"Column {name!r} is the {role}, so it cannot also be {other}.")
        return cls(
            treatment=treatment,
            outcome=outcome,
            covariates=tuple(dict.fromkeys(covariates)),
            cluster=cluster,
            treated=treated,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Complete rows with a numeric outcome and treatment. A sample at one dose has no treatment."""

    name: str
    outcome: Column
    treatment: Column | None
    covariates: list[Column]
    cluster: Column | None
    control_label: Any
    notes: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return len(self.outcome.values)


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
    columns = _read_columns(FrameReader(frame, name), roles, fixed_dose)
    keep, note = complete_rows(list(columns.values()), drop=drop)
    if keep is not None:
        columns = {role: column.subset(keep) for role, column in columns.items()}
    outcome, treatment = columns.pop("outcome"), columns.pop("treatment", None)
    cluster, covariates = columns.pop("cluster", None), list(columns.values())
    notes = (note,) if note else ()
    require_rows(name, len(outcome.values), 1 if fixed_dose else 2, notes)
    control_label = None
    if treatment and fixed_dose:
        _require_one_dose(treatment)
    elif treatment:
        treatment, control_label = code_treatment(treatment, roles.treated)
    for covariate in covariates:
        refuse_identifier(covariate)
    if cluster and cluster.n_levels < LEAST_CLUSTERS:
        raise cluster.error(
            f"has too few clusters: {cluster.n_levels}, where clustered errors need at least "
            f"{LEAST_CLUSTERS}."
        )
    return Sample(
        name=name,
        outcome=outcome,
        treatment=None if fixed_dose else treatment,
        covariates=[covariate.within_float_precision() for covariate in covariates],
        cluster=cluster,
        control_label=control_label,
        notes=notes,
    )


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


def _read_columns(reader: FrameReader, roles: Roles, fixed_dose: bool) -> dict[str | int, Column]:
    columns: dict[str | int, Column] = {}
    if not fixed_dose or roles.treatment in reader.names:
        columns["treatment"] = read_treatment(reader, roles.treatment)
    columns["outcome"] = read_outcome(reader, roles.outcome)
    for position, name in enumerate(roles.covariates):
        columns[position] = read_covariate(reader, name)
    if roles.cluster is not None:
        columns["cluster"] = reader.read_labels(roles.cluster)
    return columns


def _require_one_dose(treatment: Column) -> None:
    if treatment.values.min() != treatment.values.max():
        raise treatment.error(
            "varies, but cheap rows must all have one dose. Rows with a randomised dose belong "
            "in the experimental sample."
        )
