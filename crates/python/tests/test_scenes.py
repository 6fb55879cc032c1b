"""Where scenes come from, and how they move."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh.transformations import translation_matrix

import xrq

PACKAGE = Path(__file__).parents[1]
BOX = trimesh.creation.box()
DOWN = [0, 0, -1]


def test_a_trimesh_scene_keeps_its_instances_and_they_move(device: str) -> None:
    source = trimesh.Scene([trimesh.PointCloud([[0, 0, 5]])])
    source.add_geometry(BOX, node_name="low", geom_name="box")
    source.graph.update("high", matrix=translation_matrix([5, 0, 2]), geometry="box")
    scene = xrq.Scene.from_trimesh(source, device=device)
    origins = [[0, 0, 9], [5, 0, 9], [0, 7, 9]]
    hits, high = scene.cast(origins, DOWN), scene.instance_names.index("high")
    assert (hits.t.tolist(), hits.instance[1], scene.device) == ([8.5, 6.5, np.inf], high, device)
    scene.set_transform(high, translation_matrix([0, 7, 1]))
    assert scene.cast(origins, DOWN).t.tolist() == [8.5, np.inf, 7.5]
    np.testing.assert_array_equal(scene.transform(high), translation_matrix([0, 7, 1]))
    np.testing.assert_allclose(scene.bounds, [[-0.5, -0.5, -0.5], [0.5, 7.5, 1.5]], atol=1e-4)


def test_files_far_from_zero_keep_their_millimetres_when_saved(tmp_path: Path) -> None:
    place = np.array([650_000.25, 5_400_000.5, 812.0])
    trimesh.Trimesh(BOX.vertices + place, BOX.faces).export(tmp_path / "tile.obj")
    xrq.Scene.open(tmp_path / "tile.obj", device="cpu").save(tmp_path / "tile.xrq")
    origins = place + np.array([[0.499, 0, 1], [0.501, 0, 1]])
    assert xrq.Scene.open(str(tmp_path / "tile.xrq")).cast(origins, DOWN).t.tolist() == [0.5, np.inf]


def test_an_empty_scene_is_missed(device: str) -> None:
    scene = xrq.Scene.from_meshes([], device=device)
    assert np.isnan(scene.bounds).all()
    assert not scene.blocked([0, 0, 0], DOWN)


def test_bad_scenes_are_named(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match=r"absent\.glb"):
        xrq.Scene.open(tmp_path / "absent.glb")
    (tmp_path / "cut.glb").write_bytes(b"glTF\2")
    with pytest.raises(ValueError, match=r"cut\.glb"):
        xrq.Scene.open(tmp_path / "cut.glb")
    for faces, message in [
        ([[0, 1, 8]], "face 0 names a vertex"),
        ([[0, 1, 2, 3]], "shape"),
        ([[0, 1, 2.5]], "whole"),
    ]:
        with pytest.raises(ValueError, match=message):
            xrq.Scene.from_mesh(BOX.vertices, faces)
    with pytest.raises(ValueError, match="instance 0 names a mesh"):
        xrq.Scene.from_meshes([], [(0, np.eye(4))])
    with pytest.warns(xrq.XrqWarning, match="1 triangles"):
        scene = xrq.Scene.from_mesh(BOX.vertices, [[0, 1, 2], [0, 0, 1]], device="cpu")
    with pytest.raises(IndexError, match="instance 1 is not among the 1"):
        scene.set_transform(1, np.eye(4))
    with pytest.raises(ValueError, match="transposed"):
        scene.set_transform(0, translation_matrix([1, 2, 3]).T)


def test_with_no_adapter_auto_is_the_cpu_and_gpu_is_an_error() -> None:
    script = "import xrq; print(xrq.Scene.from_meshes([]).device); xrq.Scene.from_meshes([], device='gpu')"
    without = {**os.environ, "WGPU_BACKEND": "vulkan", "VK_DRIVER_FILES": "none", "VK_ICD_FILENAMES": "none"}
    done = subprocess.run([sys.executable, "-c", script], env=without, capture_output=True, text=True, check=False)
    assert done.stdout == "cpu\n"
    assert re.search("RuntimeError: .*adapter", done.stderr)


@pytest.mark.parametrize("example", sorted(PACKAGE.glob("examples/*.py")), ids=lambda path: path.stem)
def test_the_examples_save_a_picture(example: Path, tmp_path: Path) -> None:
    tower = trimesh.creation.box([1, 4, 1], translation_matrix([2, 2, 1]))
    trimesh.Scene([trimesh.creation.box([10, 0.1, 10]), tower]).export(tmp_path / "town.glb")
    subprocess.run([sys.executable, example, tmp_path / "town.glb", tmp_path / "out.png"], check=True)
    assert len(Image.open(tmp_path / "out.png").getcolors(1 << 24)) > 10


def test_the_manual_runs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    BOX.export("city.glb")
    blocks = re.findall(r"```python\n(.*?)```", (PACKAGE / "../../docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) > 2
    exec("".join(blocks), {})
