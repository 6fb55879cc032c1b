"""Checks the caller's arrays, and brings them to the types that the library takes."""

import operator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Shape = tuple[int, ...]


def numbers(name: str, values: ArrayLike) -> Floats:
    """`values` as float32 if that loses nothing, and otherwise as float64."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is no regular array: {error}") from None
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} has the type {array.dtype}, but integers or floats are needed")
    is_single = array.dtype.kind == "f" and array.itemsize <= 4
    array = array.astype(np.float32 if is_single else np.float64, copy=False)
    # What is masked has no value, which a NaN says too.
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def vectors(name: str, values: ArrayLike) -> Floats:
    """As `numbers`, with a last axis of 3."""
    array = numbers(name, values)
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} has the shape {array.shape}, but its last axis must be 3 long")
    return array


def packed(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:  # noqa: ANN401
    """`array` in C order and aligned. It is copied only if it has to be."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def matrix(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """A 4 by 4 transform for column vectors, from one of that shape or from its first three rows."""
    array = numbers(name, values)
    if array.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"{name} has the shape {array.shape}, but (4, 4) or (3, 4) is needed")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds a NaN or an infinity")
    whole = np.eye(4)
    if len(array) == 4 and not np.allclose(array[3], whole[3], rtol=0, atol=1e-6):
        raise ValueError(f"the last row of {name} is {array[3]}, not (0, 0, 0, 1): is it transposed?")
    whole[:3] = array[:3]
    return whole


def mesh(vertices: ArrayLike, faces: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The vertices and the faces of a mesh."""
    corners, indices = numbers("vertices", vertices), np.asarray(faces)
    if indices.size and indices.dtype.kind not in "iu":
        whole = numbers("faces", indices)
        if not (np.abs(whole) < 2**53).all() or (whole % 1).any():
            raise ValueError("faces holds numbers that are not whole")
    for name, array in (("vertices", corners), ("faces", indices)):
        if array.size and (array.ndim != 2 or array.shape[1] != 3):
            raise ValueError(f"{name} has the shape {array.shape}, but (N, 3) is needed")
    return packed(corners, np.float64), packed(indices, np.int64)


def count(name: str, value: SupportsIndex) -> int:
    """The length of an axis."""
    if np.ndim(value):  # type: ignore[arg-type]
        raise TypeError(f"{name} must be one whole number, not an array")
    if not 0 <= operator.index(value) <= 2**24:
        raise ValueError(f"{name} is {value}, but must be from 0 to {2**24}")
    return operator.index(value)
