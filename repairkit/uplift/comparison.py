"""Judging two models that never saw the experiment."""

from typing import Any

import numpy as np

from repairkit.uplift.corrections import Correction
from repairkit.uplift.encoding import Covariates
from repairkit.uplift.experiment import N_FOLDS
from repairkit.uplift.predictions import check_effects, predict_effects
from repairkit.uplift.preparation import Preparation
from repairkit.uplift.repair import ModelRepair
from repairkit.uplift.report import ModelReport, report_on
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array, Seed, check_generator


def assess_model(
    old: Any,
    new: Any,
    X: Any,
    y: Any,
    *,
    treatment: Any,
    propensity: Any = None,
    cluster: Any = None,
    weights: Any = None,
    treated: Any = None,
    log: Any = None,
    cost: float | None = None,
    level: float = 0.95,
    random_state: Seed = 0,
) -> ModelReport:
    """Say whether a new model of the effect is better than an old one.

    With Γ a score whose mean is the true effect θ(x), the gain of a(x) over b(x) is

        E(θ − b)² − E(θ − a)² = E[(a − b)(2Γ − a − b)],

    and its estimate is the mean over the rows. Neither model may have seen these rows.

    Parameters
    ----------
    old, new : model, function or array
        Anything with ``predict``, a function of X, or the predicted effect for each row.
    X : array or DataFrame
        It may be None if both models are arrays, though columns lower the noise.
    y, treatment, propensity, cluster, weights, treated, log
        As in `ModelRepair.fit`.
    cost, level : float
        As in `ModelRepair.assess`.
    random_state : int, Generator or None, default=0
        Seeds the folds.

    Returns
    -------
    ModelReport

    See Also
    --------
    ModelRepair : Fits the new model and judges it on the same rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, t = rng.normal(size=(1000, 2)), rng.integers(2, size=1000)
    >>> y = t * X[:, 0] + rng.normal(size=1000)
    >>> report = assess_model(X[:, 0] + 1, X[:, 0], X, y, treatment=t)
    >>> print(report.verdict, report.gain_interval.covers(1.0))
    improved True
    """
    covariates = Covariates(np.empty((len(y), 0)) if X is None else X, "experimental")
    models = {"old": old, "new": new}
    before, after = (_effects(models[name], name, X, covariates.n_rows) for name in models)
    columns = {"propensity": propensity, "cluster": cluster, "weights": weights}
    generator = check_generator(random_state)
    prepared = Preparation(
        covariates, before, generator, y=y, treatment=treatment, treated=treated, log=log, **columns
    )
    scored = prepared.scored
    for name, model in models.items():
        if isinstance(model, ModelRepair) and model._has_seen(covariates, scored.experiment):
            raise ValueError(
                f"{name} was fitted on these rows or on some of them, which would flatter it. Call "
                "its assess(), which allows for that."
            )
    return report_on(_Fixed(scored, after), level, cost, prepared.notes)


def _effects(model: Any, name: str, X: Any, rows: int) -> Array:
    if np.ndim(model) and not hasattr(model, "predict"):
        return check_effects(model, rows, name)
    return predict_effects(model, X, rows, name)


class _Fixed(Correction):
    """A model that is the same whichever fold is left out."""

    method = "a plain mean, since neither model saw these rows"

    def __init__(self, scored: ScoredExperiment, effects: Array) -> None:
        super().__init__(scored)
        self._effects = effects

    @property
    def fitted(self) -> Array:
        return self._effects

    @property
    def by_fold(self) -> Array:
        return np.tile(self._effects, (N_FOLDS, 1))
