"""Square matrices kept as a diagonal plus a few outer products, one for each draw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from repairkit.validation import Array


def join_rows(*blocks: Array) -> Array:
    """Stack blocks of shape (..., rows, d), whose axes of draws need only broadcast."""
    draws = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    return np.concatenate([np.broadcast_to(at, draws + at.shape[-2:]) for at in blocks], axis=-2)


@dataclass(frozen=True, eq=False)
class Jacobian:
    """The d × d matrix ``diag(diagonal) + left.T @ right``. Leading axes count draws.

    A rule that pools many effects through a few numbers has such a derivative, and its traces then
    take time and memory linear in d.

    Attributes
    ----------
    diagonal : ndarray of shape (..., d)
    left, right : ndarray of shape (..., rank, d)

    Examples
    --------
    >>> centring = Jacobian(np.ones(4), np.full((1, 4), -0.25), np.ones((1, 4)))
    >>> float(centring.trace()), float(centring.trace_of_square())
    (3.0, 3.0)
    """

    diagonal: Array
    left: Array
    right: Array

    @classmethod
    def of_diagonal(cls, diagonal: Array) -> Self:
        """Return the derivative of a rule that treats each effect alone."""
        none = np.zeros((0, diagonal.shape[-1]))
        return cls(diagonal, none, none)

    @classmethod
    def of_matrix(cls, matrix: Array) -> Self:
        """Return any matrix, of shape (..., d, d), in this form."""
        size = matrix.shape[-1]
        return cls(np.zeros(size), np.eye(size), matrix)

    @classmethod
    def of_outer(cls, column: Array, row: Array) -> Self:
        """Return the outer product of two vectors."""
        return cls(np.zeros(row.shape[-1]), column[..., None, :], row[..., None, :])

    def __add__(self, other: "Jacobian") -> "Jacobian":
        left, right = join_rows(self.left, other.left), join_rows(self.right, other.right)
        return Jacobian(self.diagonal + other.diagonal, left, right)

    def plus_identity(self, times: float = 1.0) -> "Jacobian":
        """Return this matrix plus a multiple of the identity."""
        return Jacobian(self.diagonal + times, self.left, self.right)

    def scale_rows(self, factors: Array) -> "Jacobian":
        """Return ``diag(factors) @ self``."""
        return Jacobian(self.diagonal * factors, self.left * factors[..., None, :], self.right)

    def scale_columns(self, factors: Array) -> "Jacobian":
        """Return ``self @ diag(factors)``."""
        return Jacobian(self.diagonal * factors, self.left, self.right * factors[..., None, :])

    def premultiplied(self, rows: Array) -> Array:
        """Return ``rows @ self``, for rows of shape (..., count, d)."""
        return rows * self.diagonal[..., None, :] + (rows @ self.left.mT) @ self.right

    def dense(self) -> Array:
        """Return the matrix in full."""
        size = self.diagonal.shape[-1]
        return self.left.mT @ self.right + self.diagonal[..., None] * np.eye(size)

    def compact(self) -> "Jacobian":
        """Return the same matrix with no more outer products than it has rows."""
        rank, size = self.left.shape[-2:]
        return self if rank <= size else Jacobian.of_matrix(self.dense())

    def full_diagonal(self) -> Array:
        """Return the matrix's diagonal, with what the outer products add to it."""
        return self.diagonal + self._outer_diagonal()

    def trace(self) -> Array:
        """Return the trace."""
        return np.asarray(self.full_diagonal().sum(axis=-1))

    def trace_of_square(self) -> Array:
        """Return the trace of the matrix times itself."""
        small = self.compact()
        inner = small.right @ small.left.mT
        along = np.vecdot(small.diagonal, small.diagonal + 2 * small._outer_diagonal())
        return np.asarray(along + np.einsum("...ij,...ji->...", inner, inner))

    def _outer_diagonal(self) -> Array:
        return np.asarray(np.einsum("...ri,...ri->...i", self.left, self.right))
