"""What the benchmarks share: their meshes, and the way they time."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import open3d
import trimesh


def meshes() -> Iterator[tuple[str, trimesh.Trimesh]]:
    """The scene files on the command line, each as one mesh in float32, and a generated torus."""
    for path in map(Path, sys.argv[1:]):
        mesh = trimesh.load_scene(path, process=False).to_mesh()
        yield path.stem, trimesh.Trimesh(mesh.vertices.astype(np.float32), mesh.faces, process=False)
    torus = trimesh.creation.torus(2, 0.7, 300, 100)
    yield "torus", trimesh.Trimesh(torus.vertices.astype(np.float32), torus.faces, process=False)


def race(*contenders: Callable[[], object], runs: int = 5) -> list[float]:
    """The median seconds of each. They take turns, after a first run to warm up."""
    times = np.zeros((1 + runs, len(contenders)))
    for run, index in np.ndindex(times.shape):
        start = time.perf_counter()
        contenders[index]()
        times[run, index] = time.perf_counter() - start
    return np.median(times[1:], axis=0).tolist()


def open3d_scene(mesh: trimesh.Trimesh) -> open3d.t.geometry.RaycastingScene:
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.uint32))
    return scene
