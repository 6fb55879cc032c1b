"""One turn of a 64-beam lidar, drawn from above: `python lidar.py SCENE OUT.png`. The scene's up is +y."""

import sys

import numpy as np
from PIL import Image

import xrq

scene = xrq.Scene.open(sys.argv[1])
low, high = scene.bounds
reach = np.max(high - low) / 2

pose = np.eye(4)
pose[:3, 3] = low + (high - low) * [0.5, 0.3, 0.5]
beams = xrq.lidar(pose, elevations_degrees=np.linspace(-45, 15, 64), azimuths=2048, up="y")
hits = scene.cast(beams, t_max=reach, fields=["t", "position"])
points = hits.position[hits.is_hit]
print(f"{len(points)} of {hits.t.size} beams came back")

# A dot for each point, from blue for low ones to yellow for high ones.
x, _, z = np.clip(400 + 400 * (points - pose[:3, 3]) / reach, 0, 799).astype(int).T
height = (points[:, 1:2] - low[1]) / (points[:, 1].max(initial=pose[1, 3]) - low[1])
picture = np.zeros((800, 800, 3), np.uint8)
picture[z, x] = (1 - height) * [40, 110, 255] + height * [255, 230, 40]
Image.fromarray(picture).save(sys.argv[2])
