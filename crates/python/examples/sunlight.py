"""Hours of sun on a day at the equinox, seen from above: `python sunlight.py SCENE OUT.png`.

The scene's up is +y, and its north is -z.
"""

import sys

import numpy as np
from PIL import Image

import xrq

LATITUDE = np.radians(48)
STEPS = 48

scene = xrq.Scene.open(sys.argv[1])
low, high = scene.bounds
size, middle = np.max(high - low), (low + high) / 2

# Find the roofs and the ground, and step off each a little on its upper side.
camera = xrq.look_at(middle + np.array([0, size, 0]), middle, up=[0, 0, -1])
hits = scene.cast(xrq.orthographic(camera, size, 512, 512), fields=["t", "position", "normal"])
normals = hits.normal[hits.is_hit]
points = hits.position[hits.is_hit] + normals * np.sign(normals[:, 1:2]) * 1e-5 * size

# The way to the sun, every quarter of an hour from sunrise to sunset.
angle = np.pi * ((np.arange(STEPS) + 0.5) / STEPS - 0.5)
suns = np.stack([-np.sin(angle), np.cos(LATITUDE) * np.cos(angle), np.sin(LATITUDE) * np.cos(angle)], axis=1)

# Shapes (N, 1, 3) and (48, 3) broadcast to a ray from every point to every sun.
hours = np.zeros(hits.t.shape)
hours[hits.is_hit] = 12 * (~scene.blocked(points[:, None], suns)).mean(axis=1)
print(f"{hours[hits.is_hit].mean():.1f} hours of sun on average")

share = hours[..., None] / 12
picture = (1 - share) * [20, 30, 90] + share * [255, 235, 130]
Image.fromarray(picture.astype(np.uint8)).save(sys.argv[2])
