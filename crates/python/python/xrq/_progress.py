"""The forms that `progress` can take."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Report = Callable[[float], object]
Progress = bool | Report | None


class _Bar:
    def __init__(self, label: str) -> None:
        from tqdm.auto import tqdm

        self._bar = tqdm(desc=label, total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")

    def __enter__(self) -> Report:
        return lambda done: self._bar.update(done - self._bar.n)

    def __exit__(self, *error: object) -> None:
        self._bar.close()


def reporter(progress: Progress, label: str) -> AbstractContextManager[Report | None]:
    """What is to be told the share that is done: nothing, a bar, or the caller's function."""
    if callable(progress):
        return nullcontext(progress)
    return _Bar(label) if progress else nullcontext()
