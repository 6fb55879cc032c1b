"""Rays in every form, against brute force in float64."""

import numpy as np
import pytest
from numpy.typing import NDArray

import xrq

RANDOM = np.random.default_rng(1)
VERTICES = (RANDOM.uniform(-1, 1, (60, 1, 3)) + RANDOM.uniform(-0.7, 0.7, (60, 3, 3))).astype("f4").reshape(-1, 3)
FACES = np.arange(180).reshape(-1, 3)
SHEET = [[0, 0, 1], [4, 0, 1], [0, 4, 1]], [[0, 1, 2]]


def brute_force(origins: NDArray, directions: NDArray) -> NDArray:
    """For each ray and triangle: t, u and v, with an infinite t where it misses."""
    origins, directions = np.broadcast_arrays(origins, directions)
    a, b, c = VERTICES[FACES].astype("f8").transpose(1, 0, 2)
    matrices = np.stack(np.broadcast_arrays(-directions[..., None, :], b - a, c - a), axis=-1)
    found = np.linalg.solve(matrices, (origins[..., None, :] - a)[..., None])[..., 0]
    found[..., 0][(found < 0).any(axis=-1) | (found[..., 1:].sum(axis=-1) > 1)] = np.inf
    return found


@pytest.fixture
def scene(device: str) -> xrq.Scene:
    return xrq.Scene.from_mesh(VERTICES, FACES, device=device)


def test_every_field_and_call_agrees_with_brute_force(scene: xrq.Scene) -> None:
    origins, directions = np.random.default_rng(2).uniform(-1, 1, (2, 20, 30, 3))
    truth = brute_force(origins, directions)
    t, face = truth[..., 0].min(axis=-1), truth[..., 0].argmin(axis=-1)
    is_hit = np.isfinite(t)
    hits = scene.cast(origins, directions)
    assert 100 < is_hit.sum() < 500
    np.testing.assert_allclose(hits.t, t, rtol=1e-4, atol=1e-5)
    assert (hits.primitive == np.where(is_hit, face, xrq.NO_ID)).all()
    assert (hits.status == is_hit).all()
    uv = np.take_along_axis(truth, face[..., None, None], axis=-2)[..., 0, 1:]
    np.testing.assert_allclose(hits.uv[is_hit], uv[is_hit], atol=1e-4)
    a, b, c = VERTICES[FACES[face[is_hit]]].transpose(1, 0, 2)
    area = np.cross(b - a, c - a)
    np.testing.assert_allclose(hits.normal[is_hit], area / np.linalg.norm(area, axis=1)[:, None], atol=1e-5)
    assert (hits.front_face == ((hits.normal * directions).sum(axis=-1) < 0)).all()
    position = scene.cast(origins, directions, fields="position").position
    np.testing.assert_allclose(position, origins + directions * np.where(is_hit, t, np.nan)[..., None], atol=1e-4)

    assert (scene.blocked(origins, directions) == is_hit).all()
    assert (scene.count_hits(origins, directions) == np.isfinite(truth[..., 0]).sum(axis=-1)).all()
    every, in_order = scene.all_hits(origins, directions), np.sort(truth[..., 0].reshape(600, -1))
    np.testing.assert_allclose(every.t, in_order[np.isfinite(in_order)], rtol=1e-4, atol=1e-5)
    assert (every.ray == np.nonzero(np.isfinite(in_order))[0]).all()
    np.testing.assert_allclose(every.position[every.starts[:-1][is_hit.ravel()]], position[is_hit], atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((), ()),
        ((), (9,)),
        ((9,), ()),
        ((4, 1), (9,)),
        ((9,), (4, 1)),
        ((4, 1, 2), (5, 2)),
        ((4, 5), (5,)),
        ((0, 1), (3,)),
        ((1, 1), (3,)),
    ],
)
def test_shapes_broadcast(scene: xrq.Scene, first: tuple, second: tuple) -> None:
    random = np.random.default_rng(3)
    origins, directions = random.uniform(-1, 1, (*first, 3)), random.uniform(-1, 1, (*second, 3))
    t = brute_force(origins, directions)[..., 0].min(axis=-1)
    found = scene.cast(origins, directions).t
    assert found.shape == t.shape
    np.testing.assert_allclose(found, t, rtol=1e-4, atol=1e-5)


def test_arrays_of_any_type_and_order_give_the_same_hits() -> None:
    rays = np.array([[1, 1, 0, 0, 0, 1], [9, 1, 0, 0, 0, 1], [1, 2, 5, 0, 0, -2]])
    unaligned = np.frombuffer(b"\0" + rays.astype("f8").tobytes(), offset=1).reshape(3, 6)
    for dtype in ["f2", "f4", ">f8", "i1", "i8"]:
        scene = xrq.Scene.from_mesh(np.array(SHEET[0], dtype, order="F"), np.array(SHEET[1], dtype), device="cpu")
        typed = rays.astype(dtype)
        for form in [typed, np.asfortranarray(typed), typed.repeat(2, axis=0)[::2], unaligned, rays.tolist()]:
            assert scene.cast(form).t.tolist() == [1, np.inf, 2]
        assert scene.cast(typed[:, :3], rays[:, 3:].astype("f4")).t.tolist() == [1, np.inf, 2]


def test_intervals_and_culling(device: str) -> None:
    scene = xrq.Scene.from_mesh(*SHEET, device=device)
    ray = [1, 1, 0], [0, 0, 1]
    assert scene.blocked(*ray, t_max=[0.5, 2]).tolist() == [False, True]
    assert scene.blocked([[1, 1, 0, 0, 0, 1, 0, 2], [1, 1, 0, 0, 0, 1, 1.5, 2]]).tolist() == [True, False]
    assert [scene.blocked(*ray, **how) for how in ({"t_min": 2}, {"cull": "back"}, {"cull": "front"})] == [
        0,
        0,
        1,
    ]


def test_patterns_hit_as_their_rays_do(scene: xrq.Scene) -> None:
    pose = xrq.look_at([3, 1, 2], [0, 0, 0], [0, 0, 1])
    for pattern in [
        xrq.pinhole(pose, 40, 16, 9),
        xrq.orthographic(pose, 2, 16, 9),
        xrq.lidar(np.eye(4), range(9), 16),
    ]:
        t = brute_force(*pattern.rays())[..., 0].min(axis=-1)
        assert t.shape == pattern.shape == (9, 16)
        assert np.isfinite(t).sum() > 30
        np.testing.assert_allclose(scene.cast(pattern).t, t, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(xrq.pinhole(pose, 40, 1, 1).rays()[1][0, 0], -np.array([3, 1, 2]) / 14**0.5)


def test_invalid_rays_warn_and_leave_the_others_alone(device: str) -> None:
    scene = xrq.Scene.from_mesh(*SHEET, device=device)
    with pytest.warns(xrq.XrqWarning, match="2 rays are invalid.*NaN") as caught:
        hits = scene.cast([1, 1, 0], [[0, 0, np.nan], [0, 0, 1], [0, 0, 0]])
    assert hits.status.tolist() == [xrq.Status.INVALID, xrq.Status.HIT, xrq.Status.INVALID]
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([0, 0], [0, 0, 1]), {}, ValueError, r"origins has the shape \(2,\)"),
        ((np.zeros((2, 3)), np.ones((4, 3))), {}, ValueError, r"origins \(2,\), directions \(4,\)"),
        (([0, 0, 0],), {}, ValueError, "6 or 8"),
        ((["a", "b", "c"], [0, 0, 1]), {}, TypeError, "origins has the type"),
        (([0] * 6,), {"t_min": -1}, ValueError, "t_min is -1"),
        (([0] * 6,), {"cull": "both"}, ValueError, "cull is 'both'"),
        (([0] * 6,), {"fields": ["depth"]}, ValueError, "no field 'depth'"),
    ],
)
def test_bad_rays_are_named(arguments: tuple, options: dict, error: type, message: str) -> None:
    with pytest.raises(error, match=message):
        xrq.Scene.from_mesh(*SHEET, device="cpu").cast(*arguments, **options)


def test_a_lidar_spins_about_the_axis_that_is_up() -> None:
    about_z, about_y = (xrq.lidar(np.eye(4), [0, 90], 4, up=up).rays()[1] for up in ("z", "y"))
    np.testing.assert_allclose(about_z[:, :2], [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]] * 2], atol=1e-6)
    np.testing.assert_allclose(about_y[:, :2], [[[0, 0, -1], [-1, 0, 0]], [[0, 1, 0]] * 2], atol=1e-6)
    with pytest.raises(TypeError, match="azimuths must be one whole number"):
        xrq.lidar(np.eye(4), [0], np.arange(4))


def test_any_field_that_can_tells_the_hits() -> None:
    scene, ways = (
        xrq.Scene.from_mesh([[0, 0, 1], [4, 0, 1], [0, 4, 1]], [[0, 1, 2]], device="cpu"),
        [[0, 0, 1], [1, 0, 0]],
    )
    for field in ["t", "status", "normal", "position", "instance", "geometry", "primitive"]:
        assert scene.cast([1, 1, 0], ways, fields=["uv", field]).is_hit.tolist() == [True, False]
    with pytest.raises(ValueError, match="name `t` in `fields`"):
        _ = scene.cast([1, 1, 0], ways, fields=["uv"]).is_hit


def test_a_field_that_was_not_asked_for_says_so() -> None:
    with pytest.raises(AttributeError, match="name it in `fields`"):
        _ = xrq.Scene.from_mesh(*SHEET, device="cpu").cast([1, 1, 0], [0, 0, 1]).position
