"""Closest points beside Open3D and FCPW, on all cores, and checked against libigl: `python points.py SCENE...`."""

import warnings

import fcpw
import igl
import numpy as np
import open3d
import trimesh

import xrq
from race import meshes, open3d_scene, race

COUNT = 1 << 17


def fcpw_scene(mesh: trimesh.Trimesh) -> fcpw.scene_3D:
    scene = fcpw.scene_3D()
    scene.set_object_count(1)
    scene.set_object_vertices(np.asfortranarray(mesh.vertices, np.float32), 0)
    scene.set_object_triangles(np.asfortranarray(mesh.faces, np.int32), 0)
    scene.build(fcpw.aggregate_type.bvh_surface_area, True)
    return scene


def compare(name: str, mesh: trimesh.Trimesh, kind: str, points: np.ndarray) -> None:
    first, second, ours = open3d_scene(mesh), fcpw_scene(mesh), xrq.Scene.from_trimesh(mesh, device="cpu")
    tensor, columns, radii = open3d.core.Tensor(points), np.asfortranarray(points), np.full(COUNT, np.inf, np.float32)
    times = race(
        lambda: ours.closest_points(points),
        lambda: first.compute_closest_points(tensor),
        lambda: second.find_closest_points(columns, radii, fcpw.interaction_3D_list()),
        runs=3,
    )
    some, winding = points[:20_000].astype(np.float64), igl.SIGNED_DISTANCE_TYPE_WINDING_NUMBER
    found = ours.signed_distance(some)
    error = np.abs(np.abs(found) - np.sqrt(igl.point_mesh_squared_distance(some, mesh.vertices, mesh.faces)[0])).max()
    is_closed = trimesh.Trimesh(mesh.vertices, mesh.faces).is_watertight
    signs = (
        ((found < 0) != (igl.signed_distance(some, mesh.vertices, mesh.faces, winding)[0] < 0)).sum()
        if is_closed
        else ""
    )
    print(
        f"| {name} | {kind} | {COUNT / times[0] / 1e6:.2f} | {times[1] / times[0]:.1f}x | {times[2] / times[0]:.1f}x"
        f" | {error / mesh.scale:.0e} | {signs} |"
    )


warnings.simplefilter("ignore", xrq.XrqWarning)
print("| Mesh | Points | Millions a second | Over Open3D | Over FCPW | Worst error, of the size | Wrong signs |")
print("|---|---|--:|--:|--:|--:|--:|")
for name, mesh in meshes():
    random = np.random.default_rng(1)
    near = (
        trimesh.sample.sample_surface(mesh, COUNT, seed=1)[0] + random.uniform(-0.005, 0.005, (COUNT, 3)) * mesh.scale
    )
    compare(name, mesh, "uniform", random.uniform(*mesh.bounds, (COUNT, 3)).astype(np.float32))
    compare(name, mesh, "near", near.astype(np.float32))
