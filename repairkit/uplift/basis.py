"""The functions of X from which the default correction and the outcome's baseline are built.

They are chosen from X and the old model's predictions. No outcome of the experiment is used.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from repairkit.uplift.features import RowFeatures, blocks_of, evenly_spaced
from repairkit.validation import Array

#: The shapes are fixed on so many rows, which is ample for functions that hold no noise.
_SHAPING_ROWS = 5_000
_KNOT_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
#: The prior variance of a column's curves, from the smoothest on, beside 1 for its line.
_CURVE_VARIANCES = (0.5, 0.2, 0.075, 0.03)
_PRODUCT_VARIANCE = 0.1
#: Curves and products are each limited by a count, for speed, and by the rows to fit them on.
_MOST_CURVED, _ROWS_PER_CURVED = 20, 25
_MOST_PRODUCTS, _ROWS_PER_PRODUCT = 30, 20
#: A sparse fit takes so many steps, from a first guess that this share of the target is noise.
_SPARSE_STEPS, _FIRST_NOISE_SHARE = 4, 0.1
#: A variance below this share of its source's is rounding.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class _Curves:
    """Broken lines in some columns, each of unit variance and uncorrelated with its column.

    A column with few values has fewer curves than the others, and rows of zeros in their place.
    """

    columns: NDArray[np.intp]
    knots: Array
    mixing: Array

    @property
    def exists(self) -> NDArray[np.bool_]:
        return np.asarray(self.mixing.any(axis=-1))

    def __call__(self, columns: Array) -> Array:
        return self.mixing @ _hinges(columns[self.columns], self.knots)


class Basis:
    """A constant, the predictions, each column, curves in columns and products of two columns.

    Attributes
    ----------
    predictions, lines : slice
        Where the standardised predictions (the old model's, then the log's) and the columns are.
    spreads : ndarray
        The standard deviation of each prediction. A flat one has 0, and its term is 0.
    variances : ndarray
        A prior variance for each term made from columns, which falls with its roughness.
    sample_rows, sample : indices, ndarray of shape (terms, rows)
        The rows that fixed the terms, and the terms there.
    """

    def __init__(self, features: RowFeatures) -> None:
        self.sample_rows = evenly_spaced(len(features), _SHAPING_ROWS)
        sample = features.take(self.sample_rows)
        predictions = _predictions(sample)
        self._prediction_means = predictions.mean(axis=1)
        spreads = predictions.std(axis=1)
        is_flat = spreads <= _NEGLIGIBLE * np.abs(self._prediction_means)
        self.spreads: Array = np.where(is_flat, 0.0, spreads)
        self._prediction_scales = np.where(is_flat, np.inf, spreads)

        centred = sample.reference - sample.reference.mean()
        self._curves = _most_telling_curves(sample.columns, centred)
        self._products = np.empty((2, 0), dtype=np.intp)
        self._product_means: Array = np.empty(0)
        additive = self(sample)[len(predictions) + 1 :]
        rest = centred - _sparse_fit(additive, centred) @ additive
        self._products = _most_telling_products(sample.columns, rest)
        self._product_means = sample.columns[self._products].prod(axis=0).mean(axis=1)
        self.sample = self(sample)

        self.predictions = slice(1, 1 + len(predictions))
        self.lines = slice(self.predictions.stop, self.predictions.stop + len(sample.columns))
        names = features.sources
        described: list[tuple[tuple[Hashable, ...], float]] = [((), 0.0)] * self.lines.start
        described += [((name,), 1.0) for name in names]
        for at, order in np.argwhere(self._curves.exists):
            described.append(((names[self._curves.columns[at]],), _CURVE_VARIANCES[order]))
        for pair in self._products.T:
            sources = dict.fromkeys(names[at] for at in pair)
            described.append((tuple(sources), _PRODUCT_VARIANCE))
        self._sources = [sources for sources, _ in described]
        self.variances = np.array([variance for _, variance in described])

    def __call__(self, features: RowFeatures) -> Array:
        """Return the terms, of shape (terms, rows)."""
        columns, (first, second) = features.columns, self._products
        return np.vstack(
            [
                np.ones(len(features)),
                self.standardised(features),
                columns,
                self._curves(columns)[self._curves.exists],
                columns[first] * columns[second] - self._product_means[:, None],
            ]
        )

    def standardised(self, features: RowFeatures) -> Array:
        """Return the terms that are predictions."""
        centred = _predictions(features) - self._prediction_means[:, None]
        return np.asarray(centred / self._prediction_scales[:, None])

    def combine(self, coefs: Array, features: RowFeatures) -> Array:
        """Return ``coefs @ self(features)``, a few rows at a time."""
        return np.hstack([coefs @ self(features.take(rows)) for rows in blocks_of(len(features))])

    def pieces(self, values: Array) -> dict[tuple[Hashable, ...], Array]:
        """Split values at the sample's rows into their dependence on each column and pair.

        Returns the coefficients of each piece, by the names of its columns.
        """
        first = self.lines.start
        coefs = _sparse_fit(self.sample[first:], values - values.mean())
        pieces = {sources: np.zeros(len(self.sample)) for sources in self._sources[first:]}
        for term, coef in enumerate(coefs, first):
            pieces[self._sources[term]][term] = coef
        return pieces


def _sparse_fit(terms: Array, target: Array) -> Array:
    """Regress a centred target on centred terms, and shrink to nothing those that it does not need.

    Each of a few ridge fits takes the last one's squared coefficients as its prior variances.
    """
    gram, moments, spread = terms @ terms.T, terms @ target, target.var()
    coefs = np.full(len(terms), np.sqrt(spread))
    noise = spread * _FIRST_NOISE_SHARE
    for _ in range(_SPARSE_STEPS if spread else 0):
        sizes = np.abs(coefs) / np.sqrt(noise)
        inverse = np.linalg.inv(np.eye(len(terms)) + np.outer(sizes, sizes) * gram)
        coefs = sizes * (inverse @ (sizes * moments))
        spare_rows = max(len(target) - len(terms) + np.trace(inverse), 1)
        noise = max(np.sum((target - coefs @ terms) ** 2) / spare_rows, _NEGLIGIBLE * spread)
    return coefs


def _predictions(features: RowFeatures) -> Array:
    return np.vstack([features.reference, features.logged])


def _hinges(columns: Array, knots: Array) -> Array:
    """Return 1, x and |x − knot| for each knot, in shape (columns, 2 + knots, rows)."""
    hinges = np.empty((len(columns), 2 + knots.shape[1], columns.shape[1]))
    hinges[:, 0], hinges[:, 1] = 1.0, columns
    np.abs(np.subtract(columns[:, None], knots[..., None], out=hinges[:, 2:]), out=hinges[:, 2:])
    return hinges


def _most_telling_curves(columns: Array, target: Array) -> _Curves:
    """Return the principal components of each column's hinges, for the columns that matter most."""
    knots = np.quantile(columns, _KNOT_QUANTILES, axis=1).T
    hinges = _hinges(columns, knots)
    gram = hinges @ hinges.mT / len(target)
    straight = np.linalg.pinv(gram[:, :2, :2], hermitian=True) @ gram[:, :2, 2:]
    bent = np.eye(gram.shape[-1])[2:] - straight.mT @ np.eye(gram.shape[-1])[:2]
    sizes, shapes = np.linalg.eigh(bent @ gram @ bent.mT)
    units = np.where(sizes > _NEGLIGIBLE, sizes, np.inf)[..., None] ** -0.5
    mixing = (units * shapes.mT @ bent)[:, ::-1][:, : len(_CURVE_VARIANCES)]

    strengths = np.sum((mixing @ hinges @ target) ** 2, axis=1)
    order = np.argsort(-strengths, kind="stable")
    count = min(_MOST_CURVED, len(target) // _ROWS_PER_CURVED)
    kept = order[mixing[order].any(axis=(1, 2))][:count]
    return _Curves(kept, knots[kept], mixing[kept])


def _most_telling_products(columns: Array, target: Array) -> NDArray[np.intp]:
    pairs = np.array(np.triu_indices(len(columns), 1))
    strengths = np.abs((columns * target) @ columns.T)[*pairs]
    count = min(_MOST_PRODUCTS, len(target) // _ROWS_PER_PRODUCT)
    return pairs[:, np.argsort(-strengths, kind="stable")[:count]]
