"""Exact ray casting and closest points on triangle meshes, on any GPU or on the CPU.

>>> scene = xrq.Scene.open("city.glb")
>>> hits = scene.cast(origins, directions)
>>> hits.t, hits.primitive, hits.normal
>>> distance = scene.signed_distance(points)
"""

from ._native import XrqWarning
from ._patterns import Pattern, lidar, look_at, orthographic, pinhole
from ._points import Grid, grid
from ._results import NO_ID, AllHits, ClosestPoints, Hits, Status
from ._scene import Scene

__all__ = [
    "NO_ID",
    "AllHits",
    "ClosestPoints",
    "Grid",
    "Hits",
    "Pattern",
    "Scene",
    "Status",
    "XrqWarning",
    "grid",
    "lidar",
    "look_at",
    "orthographic",
    "pinhole",
]
