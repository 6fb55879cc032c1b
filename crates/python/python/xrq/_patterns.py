"""The rays of cameras and of a spinning lidar."""

from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import count, matrix, numbers, vectors

_LIDAR_AXES: Final = {"z": np.eye(4), "y": np.array([[0.0, -1, 0, 0], [0, 0, 1, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])}


@dataclass(frozen=True, eq=False)
class Pattern:
    """Rows and columns of rays that take no memory: a GPU makes them itself. Pass one in place of origins."""

    shape: tuple[int, int]
    _form: str
    _numbers: tuple[NDArray[np.float64], NDArray[np.float64]]

    def rays(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The origins and the directions, each of shape (rows, columns, 3)."""
        rays = np.zeros((*self.shape, 8))
        _native.list_rays((self._form, self._numbers, None), rays)
        return rays[..., :3], rays[..., 3:6]


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike) -> NDArray[np.float64]:
    """The pose of a camera at `eye`: a 4 by 4 transform whose -z points at `target`, with +y toward `up`."""
    pose = np.eye(4)
    pose[:3, 3] = vectors("eye", eye)
    pose[:3, 2] = pose[:3, 3] - vectors("target", target)
    pose[:3, 0] = np.cross(vectors("up", up), pose[:3, 2])
    pose[:3, 1] = np.cross(pose[:3, 2], pose[:3, 0])
    lengths = np.linalg.norm(pose[:3, :3], axis=0)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError("the way from eye to target must be finite, not zero, and not along up")
    pose[:3, :3] /= lengths
    return pose


def pinhole(pose: ArrayLike, fov_degrees: float, width: int, height: int) -> Pattern:
    """A ray through the middle of each pixel, from the top left. The field of view is the vertical one.

    The camera looks down the -z of `pose`, with +y up. A hit's t is its depth along that axis.
    """
    if not 0 < fov_degrees < 180:
        raise ValueError(f"fov_degrees is {fov_degrees}, but must lie between 0 and 180")
    return _picture("pinhole", pose, fov_degrees, width, height)


def orthographic(pose: ArrayLike, span: float, width: int, height: int) -> Pattern:
    """As `pinhole`, with parallel rays from a rectangle that is `span` high."""
    if not 0 < span < np.inf:
        raise ValueError(f"span is {span}, but must be positive and finite")
    return _picture("orthographic", pose, span, width, height)


def lidar(pose: ArrayLike, elevations_degrees: ArrayLike, azimuths: int, *, up: Literal["y", "z"] = "z") -> Pattern:
    """One turn of a lidar: a row for each beam's elevation, with `azimuths` even steps in it.

    The lidar spins about the +z of `pose`, from +x toward +y. With `up="y"`, as for glTF and for poses from `look_at`,
    it spins about +y, from -z toward -x. A hit's t is its range, if the pose has no scale.
    """
    if up not in _LIDAR_AXES:
        raise ValueError(f"up is {up!r}, but must be 'y' or 'z'")
    elevations = numbers("elevations_degrees", elevations_degrees).ravel()
    shape = len(elevations), count("azimuths", azimuths)
    turned = matrix("pose", pose) @ _LIDAR_AXES[up]
    return Pattern(shape, "lidar", (turned, np.array([azimuths, *elevations], np.float64)))


def _picture(form: str, pose: ArrayLike, extent: float, width: int, height: int) -> Pattern:
    shape = count("height", height), count("width", width)
    return Pattern(shape, form, (matrix("pose", pose), np.array([extent, width, height], np.float64)))
