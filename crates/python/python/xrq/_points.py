"""The forms that points can take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, Shape, count, packed, vectors

# The points twice over or, with the counts of a grid, its two corners.
Source = tuple[tuple[Floats, Floats], tuple[int, int, int] | None]


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced points that take no memory. Pass one in place of points."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    shape: tuple[int, int, int]

    def points(self) -> NDArray[np.float64]:
        """The points, of shape (nx, ny, nz, 3)."""
        axes = map(np.linspace, self.low, self.high, self.shape)
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def grid(low: ArrayLike, high: ArrayLike, shape: int | tuple[int, int, int]) -> Grid:
    """So many points along x, y and z, from the corner `low` to the corner `high` inclusive."""
    corners = [packed(vectors(name, corner), np.float64) for name, corner in (("low", low), ("high", high))]
    if any(corner.shape != (3,) or not np.isfinite(corner).all() for corner in corners):
        raise ValueError("low and high must each be three finite numbers")
    if np.shape(shape) not in ((), (3,)):
        raise ValueError(f"shape is {shape}, but must be one number or three")
    nx, ny, nz = (count("a size in shape", size) for size in np.broadcast_to(shape, 3))
    return Grid(corners[0].copy(), corners[1].copy(), (nx, ny, nz))


def source(points: ArrayLike | Grid) -> tuple[Source, Shape]:
    """The points, and their leading shape."""
    if isinstance(points, Grid):
        return ((points.low, points.high), points.shape), points.shape
    array = packed(vectors("points", points))
    return ((array, array), None), array.shape[:-1]
