"""Rays beside Open3D's RaycastingScene, on all cores: `python rays.py SCENE...`. It needs open3d and trimesh."""

import warnings

import numpy as np
import open3d
import trimesh

import xrq
from race import meshes, open3d_scene, race


def compare(name: str, mesh: trimesh.Trimesh, kind: str, rays: np.ndarray) -> None:
    tensor = open3d.core.Tensor(rays)
    theirs, ours = open3d_scene(mesh), xrq.Scene.from_trimesh(mesh, device="cpu")
    expected, found = theirs.cast_rays(tensor)["t_hit"].numpy(), ours.cast(rays).t
    differing = ~np.isclose(found, expected, rtol=1e-4, atol=1e-5 * mesh.scale)
    times = race(
        lambda: theirs.cast_rays(tensor),
        lambda: ours.cast(rays),
        lambda: open3d_scene(mesh).cast_rays(tensor),
        lambda: xrq.Scene.from_trimesh(mesh, device="cpu").cast(rays),
    )
    print(
        f"| {name} | {len(rays):,} {kind} | {len(rays) / times[0] / 1e6:.1f} | {times[0] / times[1]:.2f}x"
        f" | {times[2] / times[3]:.2f}x | {differing.sum()} |"
    )


warnings.simplefilter("ignore", xrq.XrqWarning)
print("| Mesh | Rays | Open3D, Mrays/s | xrq | With building | Rays that differ |")
print("|---|---|--:|--:|--:|--:|")
for name, mesh in meshes():
    random = np.random.default_rng(1)
    scattered = np.hstack([random.uniform(*mesh.bounds, (1 << 21, 3)), random.normal(size=(1 << 21, 3))])
    middle = mesh.bounds.mean(axis=0)
    view = xrq.pinhole(xrq.look_at(middle + mesh.extents * [0.4, 0.3, 0.8], middle, [0, 1, 0]), 60, 2048, 1024)
    compare(name, mesh, "camera", np.concatenate(view.rays(), axis=-1, dtype=np.float32).reshape(-1, 6))
    for count in (1 << 21, 1 << 14):
        compare(name, mesh, "random", scattered[:count].astype(np.float32))

scene, (origin, direction) = xrq.Scene.from_trimesh(mesh), scattered[0].reshape(2, 3)
seconds = race(lambda: [scene.cast(origin, direction).t for _ in range(1000)])[0]
print(f"One ray takes {seconds * 1e3:.1f} microseconds.")
