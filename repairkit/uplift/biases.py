"""The kinds of bias that the default correction looks for, as a prior on a basis.

Whatever a log got wrong is part of the model that was fitted on it. So besides generic shapes, the
prior splits the old model into its dependence on each column and pair of columns, and asks of each
piece how much is real. One number then removes a bias of any shape in a column.

The chances and scales were set on the suite and the tuning biases of ``benchmarks.uplift_worlds``.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from repairkit.uplift.basis import Basis
from repairkit.uplift.posterior import ScalePriors
from repairkit.validation import Array

#: The chance that each of the three parts of the bias is absent.
_ABSENT = 0.5
#: The sizes of one term's bias, in standard errors of the average effect, and their chances.
_TERM_SCALES, _TERM_CHANCES = np.array([2.5, 25.0]), np.array([0.85, 0.15])
#: In the same unit, the size of each term when all lines are off, and when all terms are.
_ALL_LINES_SCALES, _ALL_TERMS_SCALES = (1.0, 3.0), (1.0, 3.0, 15.0)
#: The share of each piece of the old model that is false, when all are off and when one is.
_ALL_PIECES_SHARES, _ONE_PIECE_SHARES = (0.15, 0.5), np.array([0.5, 1.0])
#: A bias along a remainder is at most about this many times that remainder. It may be tiny at all
#: but a few extreme people, where a larger multiple would fit their noise and extrapolate wildly.
_LARGEST_REMAINDER = 2.0
#: The work grows with the square of the terms that can be singled out.
_MOST_PIECES, _MOST_LINES = 12, 30
#: A piece under this share of the old model's spread is not worth a term.
_SMALLEST_PIECE = 0.02


class Biases:
    """Directions in a basis, and the priors on their coefficients.

    Attributes
    ----------
    directions : ndarray of shape (directions, terms)
        First the overall ones: a shift, the old model, its rough remainder, the log's outcome and
        the log's own effect. Then the old model's pieces, and then every term made from columns.
    n_overall : int
    """

    def __init__(self, basis: Basis) -> None:
        terms, unit = basis.sample, np.eye(len(basis.sample))
        first = basis.lines.start
        pieces = np.reshape(list(basis.pieces(terms[1]).values()), (-1, len(terms)))
        smooth = pieces.sum(axis=0)
        overall = [*unit[: min(first, 3)], unit[1] - smooth]
        units = [*[np.inf] * min(first, 3), basis.spreads[0]]
        if first > 3 and basis.spreads[2]:
            overall.append(unit[3] - unit[1] * basis.spreads[0] / basis.spreads[2])
            units.append(basis.spreads[2])
        leading, sizes, kept = _standardised(np.array(overall), terms)
        self._overall_limits = _LARGEST_REMAINDER * sizes * np.array(units)[kept]

        pieces, sizes, _ = _standardised(pieces, terms)
        largest = np.argsort(-sizes)[:_MOST_PIECES]
        self._piece_sizes = sizes[largest] * basis.spreads[0]

        order = np.arange(first, len(terms))
        self._n_lines = basis.lines.stop - first
        order[: self._n_lines] = first + np.argsort(-np.abs(smooth[basis.lines]), kind="stable")
        self._term_scales = np.sqrt(basis.variances[order])
        self.n_overall = len(leading)
        self.directions: Array = np.vstack([leading, pieces[largest], unit[order]])

    def priors(self, standard_error: float) -> tuple[list[ScalePriors], ScalePriors]:
        """Return the joint and the single priors, in units of the average effect's error."""
        pieces = self._piece_sizes / standard_error
        overall = self._overall(self._overall_limits / standard_error)
        return [self._diffuse(pieces), overall], self._local(pieces)

    def _diffuse(self, pieces: Array) -> ScalePriors:
        """Return the priors for a bias that is spread over many terms."""
        head, terms = np.zeros(self.n_overall), self._term_scales
        is_line = np.arange(len(terms)) < self._n_lines
        kinds = [
            *(np.r_[head, 0 * pieces, scale * is_line] for scale in _ALL_LINES_SCALES),
            *(np.r_[head, share * pieces, 0 * terms] for share in _ALL_PIECES_SHARES),
            *(scale * np.r_[head, np.ones(len(pieces)), terms] for scale in _ALL_TERMS_SCALES),
        ]
        chances = np.r_[_ABSENT, np.full(len(kinds), (1 - _ABSENT) / len(kinds))]
        return ScalePriors(chances, np.array([0 * kinds[0], *kinds]))

    def _overall(self, limits: Array) -> ScalePriors:
        """Return the priors for any subset of the overall directions."""
        subsets = np.array(list(product((0.0, 1.0), repeat=self.n_overall)))
        chances = np.repeat(_TERM_CHANCES, len(subsets) - 1) / (len(subsets) - 1)
        scales = [subsets[:1], *(scale * subsets[1:] for scale in _TERM_SCALES)]
        return ScalePriors(
            np.r_[_ABSENT, (1 - _ABSENT) * chances], np.vstack(scales).clip(max=limits)
        )

    def _local(self, pieces: Array) -> ScalePriors:
        """Return the priors for a bias in one piece of the old model, or along one column."""
        head, lines = np.zeros((2, self.n_overall)), np.ones(min(self._n_lines, _MOST_LINES))
        scales = [head, np.outer(_ONE_PIECE_SHARES, pieces), np.outer(_TERM_SCALES, lines)]
        # Pieces and lines get a half each, and a large piece is the likelier suspect.
        by_piece = np.outer([0.5, 0.5], pieces / pieces.sum())
        chances = [head, by_piece, np.outer(_TERM_CHANCES, lines / lines.sum())]
        return ScalePriors(np.hstack(chances) * (1 - _ABSENT) / 2, np.hstack(scales))


def _standardised(directions: Array, terms: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Return the directions that are worth a term, at size 1, their sizes, and which they are."""
    sizes = np.sqrt(np.mean((directions @ terms) ** 2, axis=1))
    kept = sizes > _SMALLEST_PIECE
    return directions[kept] / sizes[kept, None], sizes[kept], kept
