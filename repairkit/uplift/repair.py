"""The estimator that corrects a fitted model of an effect with an experiment."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from repairkit.model.targets import gain
from repairkit.uplift.default_correction import DefaultCorrection
from repairkit.uplift.encoding import Covariates
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures
from repairkit.uplift.overlap import KnownArms
from repairkit.uplift.predictions import predict_effects
from repairkit.uplift.preparation import Preparation
from repairkit.uplift.reading import as_experiment, read_outcomes
from repairkit.uplift.regressor_correction import RegressorCorrection
from repairkit.uplift.report import ModelReport, report_on
from repairkit.uplift.searches import raise_hidden_failures, stopping_any_search
from repairkit.validation import Array, Seed, check_generator

_ROUTED = ("treatment", "propensity", "weights", "treated")


class ModelRepair(BaseEstimator):
    """Correct a fitted model of a treatment's effect with a randomised experiment.

    With p the chance of treatment and m₀, m₁ guesses at the outcome from other rows, the score

        Γ = m₁ − m₀ + t(y − m₁)/p − (1 − t)(y − m₀)/(1 − p)

    has the true effect θ(x) as its mean. The repair a(x) is the model b(x) plus a fit to Γ − b(x).
    `assess` estimates its gain E(θ − b)² − E(θ − a)² from the same rows.

    Parameters
    ----------
    model : fitted model or function
        Anything with ``predict``, or a function of X, that gives each row's effect. It must not
        have seen the experiment. It is never refitted, and `sklearn.base.clone` keeps it.
    correction : scikit-learn regressor, optional
        It is fitted five times, each without one fold, on X's columns as standardised numbers and
        on the model's effect. The default averages over kinds of bias, and needs no tuning.
    random_state : int, Generator or None, default=0
        Seeds the folds, the log's model, and a correction that has no seed of its own.

    Attributes
    ----------
    log_model_ : object or None
        What was learned from the log. Pass it as ``log=`` to a later fit to save that time.
    n_features_in_, feature_names_in_ : int, ndarray
        The columns of X. There are names only if X was a frame.

    See Also
    --------
    assess_model : Compares two models that never saw the experiment.
    repairkit.plotting.CalibrationDisplay : Predicted against measured effects.

    References
    ----------
    Kallus, Puli and Shalit (2018), Removing hidden confounding by experimental grounding.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, t = rng.normal(size=(1000, 3)), rng.integers(2, size=1000)
    >>> y = X[:, 1] + t * (1 + X[:, 0]) + rng.normal(size=1000)
    >>> repair = ModelRepair(lambda X: 2 + 2 * X[:, 0]).fit(X, y, treatment=t, propensity=0.5)
    >>> repair.predict(np.array([[0, 0, 0], [1, 0, 0]])).round()
    array([1., 2.])
    >>> repair.assess().verdict
    'improved'
    """

    __metadata_request__fit: ClassVar = dict.fromkeys([*_ROUTED, "cluster", "log"], True)
    __metadata_request__score: ClassVar = dict.fromkeys(_ROUTED, True)

    def __init__(self, model: Any, correction: Any = None, random_state: Seed = 0) -> None:
        self.model = model
        self.correction = correction
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any,
        propensity: Any = None,
        cluster: Any = None,
        weights: Any = None,
        treated: Any = None,
        log: Any = None,
    ) -> Self:
        """Fit the correction on an experiment. Rows are matched by position.

        Parameters
        ----------
        X : array or DataFrame
            What was known before the treatment. The model gets it as it is.
        y, treatment : array-like
            The outcome, and the arm: 0 and 1, or two labels.
        propensity : float or array-like, optional
            The chance of treatment. By default, the share of rows that were treated.
        cluster : array-like, optional
            Labels of groups whose rows are not independent.
        weights : array-like, optional
            Sampling weights, which define the population.
        treated : optional
            The label of the treated arm.
        log : tuple (X, y, treatment), optional
            Observational rows, which lower the noise. They may be confounded, but must not include
            the experiment's.
        """
        if self.correction is not None and not hasattr(self.correction, "get_params"):
            raise TypeError(
                f"correction must be a scikit-learn regressor or None; got {self.correction!r:.60}."
            )
        generator = check_generator(self.random_state)
        design = {"propensity": propensity, "cluster": cluster, "weights": weights}
        with stopping_any_search():
            covariates = Covariates(X, "experimental")
            reference = predict_effects(self.model, X, covariates.n_rows)
            prepared = Preparation(
                covariates, reference, generator, treated, log, y=y, treatment=treatment, **design
            )
        scored, encoding = prepared.scored, prepared.encoding
        self._correction: DefaultCorrection | RegressorCorrection = (
            DefaultCorrection(scored)
            if self.correction is None
            else RegressorCorrection(scored, self.correction, encoding.as_table, generator)
        )
        self._prepared, self._treated = prepared, treated
        self.log_model_, self.n_features_in_ = prepared.log_model, len(encoding.names)
        return self

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        encoding = self._prepared.encoding
        if not encoding.is_frame:
            raise AttributeError("feature_names_in_ exists only after a fit on a frame.")
        return np.array(encoding.names, dtype=object)

    def predict(self, X: Any) -> Array:
        """Return the repaired effect for each row of X."""
        features = self._features(X)
        return self._correction.predict(features)

    def assess(self, *, cost: float | None = None, level: float = 0.95) -> ModelReport:
        """Say whether the model that `predict` uses is better than the old one.

        Parameters
        ----------
        cost : float, optional
            The cost of treating one person, in the outcome's units. With it, the report also says
            what targeting by the new model gains.
        level : float, default=0.95
            The confidence level.
        """
        check_is_fitted(self)
        return report_on(self._correction, level, cost, self._prepared.notes)

    def score(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any = None,
        propensity: Any = None,
        weights: Any = None,
        treated: Any = None,
        sample_weight: Any = None,
    ) -> float:
        """Estimate on fresh rows how far the mean squared error is below that of predicting 0.

        Higher is better, whichever model was repaired. The arguments are those of `fit`, whose
        ``treated`` and common chance of treatment are the defaults. ``sample_weight`` is another
        name for ``weights``, which a `sklearn.pipeline.Pipeline` needs to find here.
        """
        check_is_fitted(self)
        scored = self._prepared.scored
        with stopping_any_search():
            if treatment is None:
                raise ValueError(
                    "score needs treatment=. A search or cross-validation passes that on only "
                    "after sklearn.set_config(enable_metadata_routing=True)."
                )
            if propensity is None and np.ptp(scored.experiment.chance):
                raise ValueError(
                    "The chance of treatment varied in fit, so score needs propensity=."
                )
            features = self._features(X)
            rows = as_experiment(
                read_outcomes(
                    "test",
                    len(features),
                    self._treated if treated is None else treated,
                    y,
                    treatment,
                    propensity=scored.experiment.chance[0] if propensity is None else propensity,
                    weights=sample_weight if weights is None else weights,
                )
            )
        baseline = scored.basis.combine(scored.baseline_coefs, features)
        scores = rows.scores(baseline, features.reference)
        return float(rows.shares @ gain(scores, 0.0, self._correction.predict(features)))

    def _has_seen(self, covariates: Covariates, experiment: Experiment) -> bool:
        """Return whether `fit` saw these rows, or enough of them to show."""
        seen = self._prepared.scored
        if np.array_equal(seen.experiment.outcome, experiment.outcome):
            return True
        arms = KnownArms(seen.features.columns.T, seen.experiment.treated)
        return arms.overlaps(self._prepared.encoding(covariates).T, experiment)

    def set_params(self, **params: Any) -> Self:
        if nested := [name for name in params if name.startswith("model__")]:
            raise ValueError(f"The model is never refitted, so {nested[0]} would have no effect.")
        super().set_params(**params)
        return self

    def __sklearn_clone__(self) -> Self:
        # A search clones in its own process, which is where it reports its workers' failed fits.
        raise_hidden_failures()
        blank = copy.copy(self)
        blank.model = None
        twin: Self = BaseEstimator.__sklearn_clone__(blank)
        twin.model = self.model
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _features(self, X: Any) -> RowFeatures:
        check_is_fitted(self)
        covariates = Covariates(X, "new")
        return self._prepared.features(
            covariates, predict_effects(self.model, X, covariates.n_rows)
        )
