from typing import Literal

import pytest

Device = Literal["cpu", "gpu"]


@pytest.fixture(params=["cpu", "gpu"])
def device(request: pytest.FixtureRequest) -> Device:
    """A test on "gpu" fails if there is no adapter."""
    return request.param
