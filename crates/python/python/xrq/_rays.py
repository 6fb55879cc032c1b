"""Finds the form in which the caller's rays take least copying."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, Shape, numbers, packed, vectors
from ._patterns import Pattern

# The name of a form, two arrays of one type, and the interval of every ray if they share one.
Source = tuple[str, tuple[Floats, Floats], tuple[float, float] | None]


def source(
    origins: ArrayLike | Pattern,
    directions: ArrayLike | None,
    t_min: ArrayLike | None,
    t_max: ArrayLike | None,
) -> tuple[Source, Shape]:
    """The rays, and their leading shape."""
    ends = _end("t_min", t_min, 0.0), _end("t_max", t_max, math.inf)
    interval = (ends[0], ends[1]) if isinstance(ends[0], float) and isinstance(ends[1], float) else None
    if interval is not None and not 0 <= interval[0] <= interval[1]:
        raise ValueError(f"t_min is {interval[0]} and t_max is {interval[1]}, but 0 <= t_min <= t_max must hold")
    if isinstance(origins, Pattern):
        if directions is not None:
            raise TypeError("a pattern has its own directions")
        if interval is not None:
            return (origins._form, origins._numbers, interval), origins.shape
        origins, directions = origins.rays()
    elif directions is None:
        rays = packed(numbers("rays", origins))
        if rays.shape[-1] not in (6, 8):
            raise ValueError(f"with no directions, rays need a last axis of 6 or 8, not the shape {rays.shape}")
        if rays.shape[-1] == 8:
            if t_min is not None or t_max is not None:
                raise TypeError("rays of eight numbers have their own t_min and t_max")
            return ("eight", (rays, rays), None), rays.shape[:-1]
        if interval is not None:
            return ("six", (rays, rays), interval), rays.shape[:-1]
        origins, directions = rays[..., :3], rays[..., 3:]

    starts, ways = vectors("origins", origins), vectors("directions", directions)
    dtype = np.promote_types(starts.dtype, ways.dtype)
    if interval is None:
        shape = _broadcast(
            origins=starts.shape[:-1],
            directions=ways.shape[:-1],
            t_min=np.shape(ends[0]),
            t_max=np.shape(ends[1]),
        )
        rays = np.empty((*shape, 8), dtype)
        with np.errstate(over="ignore"):
            rays[..., :3], rays[..., 3:6], rays[..., 6], rays[..., 7] = starts, ways, *ends
        return ("eight", (rays, rays), None), shape

    form, shape = "pairs", starts.shape[:-1]
    if starts.shape != ways.shape:
        shape = _broadcast(origins=shape, directions=ways.shape[:-1])
        # If the origins change only along axes before those of the directions, each goes with each.
        before = math.prod(starts.shape[: max(starts.ndim - 1 - _axes_that_count(ways), 0)])
        if 3 * before == starts.size:
            form = "fans"
        else:
            starts, ways = np.broadcast_arrays(starts, ways)
    return (form, (packed(starts, dtype), packed(ways, dtype)), interval), shape


def _end(name: str, end: ArrayLike | None, usual: float) -> float | Floats:
    if end is None:
        return usual
    array = numbers(name, end)
    return array if array.ndim else float(array)


def _axes_that_count(array: Floats) -> int:
    """How many of its leading axes are left without those of length 1 that come first."""
    return array.ndim - 1 - next(axis for axis, size in enumerate(array.shape) if size != 1)


def _broadcast(**shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"the leading shapes do not broadcast: {listed}") from None
