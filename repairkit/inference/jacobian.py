"""The derivative of many coefficients in many estimates: a square matrix for each draw."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from repairkit.model.noise import apply
from repairkit.validation import Array


def join_rows(*blocks: Array) -> Array:
    """Stack blocks of shape (..., rows, d), whose axes of draws need only broadcast."""
    draws = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    ends = np.cumsum([block.shape[-2] for block in blocks]).tolist()
    joined = np.empty((*draws, ends[-1], blocks[0].shape[-1]))
    for block, end in zip(blocks, ends, strict=True):
        joined[..., end - block.shape[-2] : end, :] = block
    return joined


class Jacobian(ABC):
    """A d × d matrix, with leading axes for draws. Build one with the ``of_`` methods and ``+``.

    A rule that pools many effects through a few numbers has a derivative that is a diagonal plus
    a few outer products. It is kept in that form while that is the smaller, so that its traces take
    time and memory linear in d.

    Examples
    --------
    >>> centring = Jacobian.of_outer(np.ones(4), np.full(4, -0.25)).plus_identity()
    >>> float(centring.trace()), float(centring.trace_of_square())
    (3.0, 3.0)
    """

    @staticmethod
    def of_matrix(matrix: Array) -> "Jacobian":
        """Return any matrix, of shape (..., d, d)."""
        return _Full(matrix)

    @staticmethod
    def of_factors(diagonal: Array, left: Array, right: Array) -> "Jacobian":
        """Return ``diag(diagonal) + left.T @ right``, for factors of shape (..., rank, d)."""
        rank, size = left.shape[-2:]
        factored = _Factored(diagonal, left, right)
        return factored if 2 * rank < size else _Full(factored.dense())

    @staticmethod
    def of_diagonal(diagonal: Array) -> "Jacobian":
        """Return the derivative of a rule that treats each effect alone."""
        none = np.zeros((0, diagonal.shape[-1]))
        return _Factored(diagonal, none, none)

    @staticmethod
    def of_outer(column: Array, row: Array) -> "Jacobian":
        """Return the outer product of two vectors."""
        return _Factored(np.zeros(row.shape[-1]), column[..., None, :], row[..., None, :])

    def __add__(self, other: "Jacobian") -> "Jacobian":
        if isinstance(self, _Factored) and isinstance(other, _Factored):
            left, right = join_rows(self.left, other.left), join_rows(self.right, other.right)
            return Jacobian.of_factors(self.diagonal + other.diagonal, left, right)
        return _Full(self.dense() + other.dense())

    def trace(self) -> Array:
        """Return the trace."""
        return np.asarray(self.full_diagonal().sum(axis=-1))

    @abstractmethod
    def trace_of_square(self) -> Array:
        """Return the trace of the matrix times itself."""

    @abstractmethod
    def full_diagonal(self) -> Array:
        """Return the matrix's diagonal."""

    @abstractmethod
    def dense(self) -> Array:
        """Return the matrix in full."""

    @abstractmethod
    def plus_identity(self, times: float = 1.0) -> "Jacobian":
        """Return this matrix plus a multiple of the identity."""

    @abstractmethod
    def scale_rows(self, factors: Array) -> "Jacobian":
        """Return ``diag(factors) @ self``."""

    @abstractmethod
    def scale_columns(self, factors: Array) -> "Jacobian":
        """Return ``self @ diag(factors)``."""

    @abstractmethod
    def premultiplied(self, row: Array) -> Array:
        """Return ``row @ self``."""


@dataclass(frozen=True, eq=False)
class _Full(Jacobian):
    matrix: Array

    def trace_of_square(self) -> Array:
        return np.asarray(np.einsum("...ij,...ji->...", self.matrix, self.matrix))

    def full_diagonal(self) -> Array:
        return np.linalg.diagonal(self.matrix)

    def dense(self) -> Array:
        return self.matrix

    def plus_identity(self, times: float = 1.0) -> Jacobian:
        return _Full(self.matrix + times * np.eye(self.matrix.shape[-1]))

    def scale_rows(self, factors: Array) -> Jacobian:
        return _Full(self.matrix * factors[..., None])

    def scale_columns(self, factors: Array) -> Jacobian:
        return _Full(self.matrix * factors[..., None, :])

    def premultiplied(self, row: Array) -> Array:
        return np.asarray((row[..., None, :] @ self.matrix)[..., 0, :])


@dataclass(frozen=True, eq=False)
class _Factored(Jacobian):
    diagonal: Array
    left: Array
    right: Array

    def trace_of_square(self) -> Array:
        along = np.vecdot(self.diagonal, 2 * self.full_diagonal() - self.diagonal)
        return np.asarray(along + _Full(self.right @ self.left.mT).trace_of_square())

    def full_diagonal(self) -> Array:
        return np.asarray(self.diagonal + np.einsum("...ri,...ri->...i", self.left, self.right))

    def dense(self) -> Array:
        draws = np.broadcast_shapes(self.diagonal.shape[:-1], self.left.shape[:-2])
        matrix = np.broadcast_to(self.left, draws + self.left.shape[-2:]).mT @ self.right
        np.einsum("...ii->...i", matrix)[...] += self.diagonal
        return matrix

    def plus_identity(self, times: float = 1.0) -> Jacobian:
        return _Factored(self.diagonal + times, self.left, self.right)

    def scale_rows(self, factors: Array) -> Jacobian:
        return _Factored(self.diagonal * factors, self.left * factors[..., None, :], self.right)

    def scale_columns(self, factors: Array) -> Jacobian:
        return _Factored(self.diagonal * factors, self.left, self.right * factors[..., None, :])

    def premultiplied(self, row: Array) -> Array:
        return np.asarray(row * self.diagonal + apply(self.right.mT, apply(self.left, row)))
