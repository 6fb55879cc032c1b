"""Closest points, against a box's own formula."""

import numpy as np
import pytest
import trimesh

import xrq

HALF = np.array([1.0, 2.0, 0.5])
BOX = trimesh.creation.box(2 * HALF)


def test_a_grid_has_the_signed_distances_of_a_box(device: str) -> None:
    scene, grid = xrq.Scene.from_trimesh(BOX, device=device), xrq.grid([-2.1, -3.1, -1.1], [2, 3, 1], (12, 13, 14))
    beyond = np.abs(grid.points()) - HALF
    expected = np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(axis=-1).clip(max=0)
    np.testing.assert_allclose(scene.signed_distance(grid), expected, atol=1e-6)
    np.testing.assert_allclose(scene.distance(grid.points().astype("f4")), np.abs(expected), atol=1e-6)
    assert (scene.contains(grid) == (expected < 0)).all()

    found = scene.closest_points(grid.points(), radius=0.3)
    is_near = np.abs(expected) <= 0.3
    assert (found.status == is_near).all()
    assert np.isinf(found.distance[~is_near]).all()
    assert np.isnan(found.position[~is_near]).all()
    (u, v), (a, b, c) = found.uv[is_near].T[..., None], BOX.triangles[found.primitive[is_near]].transpose(1, 0, 2)
    np.testing.assert_allclose(found.position[is_near], a + u * (b - a) + v * (c - a), atol=1e-5)
    np.testing.assert_allclose(found.normal[is_near], BOX.face_normals[found.primitive[is_near]], atol=1e-6)


def test_bad_points_are_named() -> None:
    scene = xrq.Scene.from_trimesh(BOX, device="cpu")
    with pytest.warns(xrq.XrqWarning, match="1 points hold a NaN"):
        np.testing.assert_array_equal(scene.signed_distance([[np.nan, 0, 0], [0, 0, 0]]), [np.nan, -0.5])
    with pytest.raises(ValueError, match=r"points has the shape \(2,\)"):
        scene.distance([1, 2])
    with pytest.raises(ValueError, match="radius is -1"):
        scene.distance([1, 2, 3], radius=-1)
    with pytest.raises(ValueError, match="one number or three"):
        xrq.grid([0, 0, 0], [1, 1, 1], (4, 4))


def test_a_masked_point_is_invalid() -> None:
    points = np.ma.masked_equal([[0, 0, 0], [9, 9, -9999]], -9999)
    with pytest.warns(xrq.XrqWarning):
        np.testing.assert_array_equal(xrq.Scene.from_trimesh(BOX, device="cpu").distance(points), [0.5, np.nan])
