"""Progress, Ctrl-C, threads and forks."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh

import xrq

BALL = trimesh.creation.icosphere(2)
CENTRE = np.zeros(3)


def rays(side: int) -> xrq.Pattern:
    return xrq.pinhole(np.eye(4), 90, side, side)


def test_ctrl_c_stops_a_call_and_the_scene_still_works(device: str) -> None:
    scene = xrq.Scene.from_trimesh(BALL, device=device)
    assert scene.blocked(CENTRE, [0, 0, 1])
    # A job in the background starts with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can run only if the call lets go of the interpreter. The call would take minutes.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        scene.blocked(rays(60_000))
    assert time.monotonic() - start < 15
    assert scene.blocked(rays(40)).all()


def test_progress_is_told_or_shown(capsys: pytest.CaptureFixture[str]) -> None:
    shares: list[float] = []
    scene = xrq.Scene.from_trimesh(BALL, device="cpu", progress=True)
    assert "building: 100%" in capsys.readouterr().err
    scene.cast(rays(300), progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(RuntimeError, match="from a progress function"):
        scene.cast(rays(2), progress=lambda _: scene.bounds)


def test_threads_share_a_scene(device: str) -> None:
    scene = xrq.Scene.from_trimesh(BALL, device=device)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda side: scene.count_hits(rays(side)).sum(), range(40))) == [n * n for n in range(40)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_casts_on_the_cpu_and_is_told_about_a_gpu(device: str) -> None:
    scene = xrq.Scene.from_trimesh(BALL, device=device)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()

    def cast() -> None:
        try:
            answers.put(scene.blocked(rays(100)).sum())
        except RuntimeError as error:
            answers.put(str(error)[:29])

    context.Process(target=cast, daemon=True).start()
    assert answers.get(timeout=30) == {"cpu": 10_000, "gpu": "a GPU does not survive a fork"}[device]
