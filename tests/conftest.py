import os
from pathlib import Path

import pytest

from support.capabilities import DECLARED_CAPABILITIES, KNOWN_CAPABILITIES, require_capability
from support.long_job import LongJob


def pytest_configure() -> None:
    if unknown := DECLARED_CAPABILITIES - KNOWN_CAPABILITIES:
        raise pytest.UsageError(f"TOMOLITH_CAPABILITIES has unknown names: {sorted(unknown)}")


@pytest.fixture(scope="session")
def scans() -> Path:
    """The directory of public scans, which are not part of the project."""
    directory = os.environ.get("TOMOLITH_SCANS")
    if not directory:
        pytest.skip("TOMOLITH_SCANS does not name the directory of public scans")
    return Path(directory).resolve(strict=True)


@pytest.fixture(scope="session", params=["tensor", "local", "vector"])
def kernel(request: pytest.FixtureRequest) -> str:
    """Each value of device.kernel."""
    if request.param == "tensor":
        require_capability("tensor")
    return request.param


@pytest.fixture(scope="session", params=["vkfft", "clfft"])
def fft(request: pytest.FixtureRequest) -> str:
    """Each value of device.fft."""
    if request.param == "vkfft":
        require_capability("vkfft")
    return request.param


@pytest.fixture(scope="session")
def long_job(tmp_path_factory: pytest.TempPathFactory) -> LongJob:
    return LongJob.create(tmp_path_factory.mktemp("long_job"))
