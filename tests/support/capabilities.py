"""What the environment declares in TOMOLITH_CAPABILITIES; see doc/install.md."""

import importlib
import os
from types import ModuleType

import pytest

KNOWN_CAPABILITIES = {
    *["vkfft", "configure", "unsanitized", "tensor", "pocl", "oclgrind", "slurm", "h5diff"],
    *["hdf5plugin", "zstandard", "multicore", "proc_io", "mount", "netns"],
}
DECLARED_CAPABILITIES = set(os.environ.get("TOMOLITH_CAPABILITIES", "").split(",")) - {""}


def require_capability(name: str) -> None:
    """Skips the test unless `name` is declared. If it is declared but missing, the test fails."""
    assert name in KNOWN_CAPABILITIES
    if name not in DECLARED_CAPABILITIES:
        pytest.skip(f"TOMOLITH_CAPABILITIES does not declare {name}")


def require_module(name: str) -> ModuleType:
    require_capability(name)
    return importlib.import_module(name)
