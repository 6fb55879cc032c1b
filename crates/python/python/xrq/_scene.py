"""The scene, and all that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _native, _points, _rays
from ._patterns import Pattern
from ._points import Grid
from ._progress import Progress, reporter
from ._results import AllHits, ClosestPoints, Hits

if TYPE_CHECKING:
    import trimesh

Device = Literal["auto", "gpu", "cpu"]
Cull = Literal["back", "front"] | None
K = TypeVar("K")
T = TypeVar("T")

_ON_GPU: dict[Device, bool | None] = {"auto": None, "gpu": True, "cpu": False}
_FLAGS: dict[Cull, int] = {None: 0, "back": 0x10, "front": 0x20}
_USUAL_FIELDS = tuple(name for name in Hits._ALL if name != "position")


class Scene:
    """Instances of triangle meshes, ready for queries. Make one with `open` or one of the `from_` methods.

    `device` is "auto", "gpu" or "cpu". "auto" takes a real GPU if there is one that holds the scene, and still
    answers small batches on the CPU. `progress` is True for a bar, or a function that is told the share that is
    done and must not use the scene.
    """

    instance_names: tuple[str, ...] = ()
    """For a scene from a `trimesh.Scene`: the name of each instance's node."""

    def __init__(self, native: _native.Raycaster) -> None:
        if not isinstance(native, _native.Raycaster):
            raise TypeError("make a scene with Scene.open, from_mesh, from_meshes or from_trimesh")
        self._native = native
        # The flags of every ray: 1 closes the holes of alpha masks.
        self._flags = 0

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        device: Device = "auto",
        opaque: bool = False,
        progress: Progress = None,
    ) -> Scene:
        """Reads a glTF, OBJ, STL, PLY or .xrq file. Rays pass through its alpha masks, unless it is `opaque`."""
        with reporter(progress, "building") as report:
            scene = cls(_native.Raycaster.open(path, opaque, _choose("device", device, _ON_GPU), report))
        scene._flags = int(opaque)
        return scene

    @classmethod
    def from_mesh(
        cls, vertices: ArrayLike, faces: ArrayLike, *, device: Device = "auto", progress: Progress = None
    ) -> Scene:
        """One instance of a mesh: vertices of shape (V, 3), and faces of shape (F, 3) that index them."""
        return cls.from_meshes([(vertices, faces)], device=device, progress=progress)

    @classmethod
    def from_meshes(
        cls,
        meshes: Iterable[tuple[ArrayLike, ArrayLike]],
        instances: Iterable[tuple[int, ArrayLike]] | None = None,
        *,
        device: Device = "auto",
        progress: Progress = None,
    ) -> Scene:
        """Several pairs of vertices and faces. An instance is a mesh's index and a 4 by 4 transform.

        By default each mesh has one instance, of the same index, that leaves it where it is.
        """
        arrays = [_arrays.mesh(vertices, faces) for vertices, faces in meshes]
        if instances is None:
            instances = ((mesh, np.eye(4)) for mesh in range(len(arrays)))
        placed = []
        for index, (mesh, transform) in enumerate(instances):
            if mesh < 0:
                raise ValueError(f"instance {index} names a mesh that is not among the {len(arrays)}")
            placed.append((mesh, _rows(f"the transform of instance {index}", transform)))
        with reporter(progress, "building") as report:
            return cls(_native.Raycaster.from_meshes(arrays, placed, _choose("device", device, _ON_GPU), report))

    @classmethod
    def from_trimesh(
        cls, source: trimesh.Trimesh | trimesh.Scene, *, device: Device = "auto", progress: Progress = None
    ) -> Scene:
        """A mesh of trimesh, or a scene of it with an instance for each node that has triangles."""
        import trimesh

        if isinstance(source, trimesh.Trimesh):
            return cls.from_mesh(source.vertices, source.faces, device=device, progress=progress)
        if not isinstance(source, trimesh.Scene):
            raise TypeError(f"a trimesh.Trimesh or a trimesh.Scene is needed, not {type(source).__name__}")
        meshes = {name: mesh for name, mesh in source.geometry.items() if isinstance(mesh, trimesh.Trimesh)}
        indices = {name: index for index, name in enumerate(meshes)}
        nodes = [(node, *source.graph[node]) for node in source.graph.nodes_geometry]
        nodes = [node for node in nodes if node[2] in meshes]
        scene = cls.from_meshes(
            ((mesh.vertices, mesh.faces) for mesh in meshes.values()),
            ((indices[name], transform) for _, transform, name in nodes),
            device=device,
            progress=progress,
        )
        scene.instance_names = tuple(str(node[0]) for node in nodes)
        return scene

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the built scene as an .xrq file, which opens without building."""
        if not os.fspath(path).lower().endswith(".xrq"):
            raise ValueError(f"{path}: the name of a built scene must end in .xrq")
        self._native.save(path)

    @property
    def device(self) -> Literal["gpu", "cpu"]:
        """Where large batches run."""
        return "gpu" if self._native.has_gpu() else "cpu"

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The lowest and the highest corner of a box around all that can be hit. It is NaN if nothing can."""
        return np.array(self._native.bounds())

    @property
    def instance_count(self) -> int:
        """How many instances there are."""
        return self._native.instance_count()

    def transform(self, instance: int) -> NDArray[np.float64]:
        """The 4 by 4 transform from the coordinates of an instance's mesh to the world's."""
        return np.array(self._native.transform(instance))

    def set_transform(self, instance: int, transform: ArrayLike) -> None:
        """Moves an instance. Nothing is built again."""
        self._native.set_transform(instance, _rows("transform", transform))

    def cast(
        self,
        origins: ArrayLike | Pattern,
        directions: ArrayLike | None = None,
        *,
        t_min: ArrayLike | None = None,
        t_max: ArrayLike | None = None,
        cull: Cull = None,
        fields: Iterable[str] = _USUAL_FIELDS,
        progress: Progress = None,
    ) -> Hits:
        """The first hit of each ray.

        Origins and directions have a last axis of 3. They broadcast with each other, and with `t_min` and `t_max`,
        which default to 0 and infinity. Directions are not normalised, so t counts their lengths. In place of both,
        pass a `Pattern`, or one array with a last axis of 6, or of 8 with t_min and t_max last.

        `cull` passes through triangles that are seen from their "back" or "front". Fewer `fields` are faster.
        """
        rays, shape = _rays.source(origins, directions, t_min, t_max)
        hits = Hits(shape, fields)
        with reporter(progress, "casting") as report:
            self._native.cast(rays, self._ray_flags(cull), hits._arrays(), report)
        return hits

    def blocked(
        self,
        origins: ArrayLike | Pattern,
        directions: ArrayLike | None = None,
        *,
        t_min: ArrayLike | None = None,
        t_max: ArrayLike | None = None,
        cull: Cull = None,
        progress: Progress = None,
    ) -> NDArray[np.bool_]:
        """Whether each ray hits anything. It takes rays as `cast` does, and is faster."""
        rays, shape = _rays.source(origins, directions, t_min, t_max)
        blocked = np.zeros(shape, np.bool_)
        with reporter(progress, "casting") as report:
            self._native.blocked(rays, self._ray_flags(cull), blocked, report)
        return blocked

    def count_hits(
        self,
        origins: ArrayLike | Pattern,
        directions: ArrayLike | None = None,
        *,
        t_min: ArrayLike | None = None,
        t_max: ArrayLike | None = None,
        cull: Cull = None,
        progress: Progress = None,
    ) -> NDArray[np.uint32]:
        """How many triangles each ray meets. One through an edge or a vertex of a mesh meets just one there."""
        rays, shape = _rays.source(origins, directions, t_min, t_max)
        counts = np.zeros(shape, np.uint32)
        with reporter(progress, "casting") as report:
            self._native.count_hits(rays, self._ray_flags(cull), counts, report)
        return counts

    def all_hits(
        self,
        origins: ArrayLike | Pattern,
        directions: ArrayLike | None = None,
        *,
        t_min: ArrayLike | None = None,
        t_max: ArrayLike | None = None,
        cull: Cull = None,
        progress: Progress = None,
    ) -> AllHits:
        """The hits that `count_hits` counts."""
        rays, _ = _rays.source(origins, directions, t_min, t_max)
        with reporter(progress, "casting") as report:
            unsigned, words, positions = self._native.all_hits(rays, self._ray_flags(cull), report)
        starts, records = unsigned.view(np.intp), words.reshape(-1, 9)
        return AllHits(
            starts=starts,
            ray=np.repeat(np.arange(len(starts) - 1), np.diff(starts)),
            t=records.view(np.float32)[:, 0],
            uv=records.view(np.float32)[:, 1:3],
            instance=records[:, 3],
            geometry=records[:, 4],
            primitive=records[:, 5],
            front_face=records[:, 6] != 0,
            position=positions.reshape(-1, 3),
        )

    def closest_points(
        self,
        points: ArrayLike | Grid,
        *,
        radius: float = np.inf,
        signed: bool = False,
        fields: Iterable[str] = tuple(ClosestPoints._ALL),
        progress: Progress = None,
    ) -> ClosestPoints:
        """The point on a triangle that is nearest to each of `points`, which have a last axis of 3.

        A smaller `radius` is faster. With `signed`, the distance is negative inside, even beyond the radius.
        """
        given, shape = _points.source(points)
        found = ClosestPoints(shape, fields)
        with reporter(progress, "searching") as report:
            self._native.closest_points(given, radius, bool(signed), found._arrays(), report)
        return found

    def distance(
        self, points: ArrayLike | Grid, *, radius: float = np.inf, progress: Progress = None
    ) -> NDArray[np.float32]:
        """The distances of `closest_points` alone."""
        return self.closest_points(points, radius=radius, fields="distance", progress=progress).distance

    def signed_distance(
        self, points: ArrayLike | Grid, *, radius: float = np.inf, progress: Progress = None
    ) -> NDArray[np.float32]:
        """The same, negative inside."""
        return self.closest_points(points, radius=radius, signed=True, fields="distance", progress=progress).distance

    def contains(self, points: ArrayLike | Grid, *, progress: Progress = None) -> NDArray[np.bool_]:
        """Whether each point lies inside the closed meshes. Where solids overlap, it is inside."""
        given, shape = _points.source(points)
        inside = np.zeros(shape, np.bool_)
        with reporter(progress, "searching") as report:
            self._native.contains(given, inside, report)
        return inside

    def _ray_flags(self, cull: Cull) -> int:
        return self._flags | _choose("cull", cull, _FLAGS)

    def __repr__(self) -> str:
        return f"<xrq.Scene of {self.instance_count} instance(s) on the {self.device.upper()}>"


def _choose(name: str, choice: K, meanings: dict[K, T]) -> T:
    if choice not in meanings:
        raise ValueError(f"{name} is {choice!r}, but must be one of {', '.join(map(repr, meanings))}")
    return meanings[choice]


def _rows(name: str, transform: ArrayLike) -> Sequence[float]:
    return list(_arrays.matrix(name, transform).ravel().tolist())
