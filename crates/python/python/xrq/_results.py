"""What queries give back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, Final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arrays import Shape

NO_ID: Final = 0xFFFFFFFF
"""The instance, geometry and primitive of a miss."""


class Status(IntEnum):
    """How a query ended."""

    MISS = 0
    HIT = 1
    INVALID = 3
    """It holds a NaN, has no direction or is out of range, and nothing was searched."""
    CUT_SHORT = 4
    """The search did not finish, so something nearer may have been missed."""


class Fields:
    """An array for each field that was asked for, with the queries' leading shape."""

    # Each field's type and last axes, in the library's order.
    _ALL: ClassVar[dict[str, tuple[DTypeLike, Shape]]]

    def __init__(self, shape: Shape, fields: Iterable[str]) -> None:
        for name in (fields,) if isinstance(fields, str) else fields:
            if name not in self._ALL:
                raise ValueError(f"there is no field {name!r}: choose from {', '.join(self._ALL)}")
            dtype, last = self._ALL[name]
            # Clearing takes as long as a GPU's whole call. Only booleans need it, since not every byte is one.
            setattr(self, name, (np.zeros if dtype is np.bool_ else np.empty)(shape + last, dtype))

    def _arrays(self) -> tuple[NDArray[Any] | None, ...]:
        return tuple(map(vars(self).get, self._ALL))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> None:
            advice = "name it in `fields`" if name in self._ALL else f"the fields are {', '.join(self._ALL)}"
            raise AttributeError(f"this result has no {name!r}: {advice}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={array!r}' for name, array in vars(self).items())})"


_TELLS_A_HIT: Final[dict[str, Callable[[NDArray[Any]], NDArray[np.bool_]]]] = {
    "t": np.isfinite,
    "status": lambda status: status == Status.HIT,
    "normal": lambda normal: np.asarray(normal.any(axis=-1)),
    "position": lambda position: np.isfinite(position[..., 0]),
    **dict.fromkeys(("instance", "geometry", "primitive"), lambda ids: ids != NO_ID),
}


class Hits(Fields):
    """The first hit of each ray."""

    t: NDArray[np.float32]
    """The hit is at origin + t * direction. It is infinite for a miss."""
    uv: NDArray[np.float32]
    """The weights of the triangle's second and third vertices."""
    instance: NDArray[np.uint32]
    """Which instance was hit, or NO_ID."""
    geometry: NDArray[np.uint32]
    """Which part of its mesh: in glTF, the primitive. It is 0 for a mesh from arrays."""
    primitive: NDArray[np.uint32]
    """Which face of that part."""
    front_face: NDArray[np.bool_]
    """Whether the ray saw the side on which the vertices run counter-clockwise."""
    status: NDArray[np.uint8]
    """A `Status`."""
    normal: NDArray[np.float32]
    """The unit normal of that side, in the world. It is zero for a miss."""
    position: NDArray[np.float64]
    """Where the hit lies, or NaN. It is the one field that is left out unless `fields` names it."""

    _ALL: ClassVar = {
        "t": (np.float32, ()),
        "uv": (np.float32, (2,)),
        "instance": (np.uint32, ()),
        "geometry": (np.uint32, ()),
        "primitive": (np.uint32, ()),
        "front_face": (np.bool_, ()),
        "status": (np.uint8, ()),
        "normal": (np.float32, (3,)),
        "position": (np.float64, (3,)),
    }

    @property
    def is_hit(self) -> NDArray[np.bool_]:
        """Whether each ray hit anything. Any field but `uv` and `front_face` tells."""
        for name, array in vars(self).items():
            if tells := _TELLS_A_HIT.get(name):
                return tells(array)
        raise ValueError("`uv` and `front_face` do not tell a hit from a miss: name `t` in `fields` too")


class ClosestPoints(Fields):
    """The point of the scene that is nearest to each point."""

    distance: NDArray[np.float32]
    """It is infinite if nothing is in reach, and NaN for a point that is invalid."""
    position: NDArray[np.float64]
    """The closest point, or NaN."""
    normal: NDArray[np.float32]
    """The unit normal of its triangle's front. This field and those after it are as for `Hits`."""
    uv: NDArray[np.float32]
    instance: NDArray[np.uint32]
    geometry: NDArray[np.uint32]
    primitive: NDArray[np.uint32]
    status: NDArray[np.uint8]

    _ALL: ClassVar = {"distance": (np.float32, ())} | {
        name: Hits._ALL[name] for name in ("position", "normal", "uv", "instance", "geometry", "primitive", "status")
    }


@dataclass(frozen=True, eq=False)
class AllHits:
    """Every hit of every ray, ray by ray and nearest first. The fields are those of `Hits`, with one row a hit."""

    starts: NDArray[np.intp]
    """The hits of ray i, counted in C order, are those from starts[i] up to starts[i + 1]."""
    ray: NDArray[np.intp]
    """The ray of each hit, counted likewise."""
    t: NDArray[np.float32]
    uv: NDArray[np.float32]
    instance: NDArray[np.uint32]
    geometry: NDArray[np.uint32]
    primitive: NDArray[np.uint32]
    front_face: NDArray[np.bool_]
    position: NDArray[np.float64]
