"""A camera's rays from numpy arrays, on a GPU if there is one: `python camera.py SCENE EYE,TARGET,FOV`."""

import sys
from functools import partial
from timeit import repeat

import numpy as np

import xrq

scene = xrq.Scene.open(sys.argv[1], opaque=True)
camera = np.array(sys.argv[2].split(","), float)
pose = xrq.look_at(camera[:3], camera[3:6], [0, 1, 0])
for width, height in [(2048, 1024), (4000, 2500)]:
    rays = [np.ascontiguousarray(part, np.float32) for part in xrq.pinhole(pose, camera[6], width, height).rays()]
    seconds = np.median(repeat(partial(scene.cast, *rays), number=1, repeat=8)[1:])
    print(f"{width * height:,} rays on the {scene.device}: {width * height / seconds / 1e6:.0f} million a second")
