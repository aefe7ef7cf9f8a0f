"""A job of many small batches, with fault injection."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.files import read_dataset, read_volume
from support.program import (
    compile_preload,
    make_preload_environment,
    reconstruct_volume,
    run_tomolith,
)

CENTER = 33.25
ROW_COUNT = 96


def write_phantom(path: Path, center: float = CENTER, rows: int = ROW_COUNT) -> Path:
    run_tomolith(
        "phantom", "-o", path, "--size", 64, "--rows", rows, "--angles", 96, "--center", center
    )
    return path


@dataclass
class LongJob:
    scan: Path
    expected: NDArray[Any]
    fault_library: Path

    @classmethod
    def create(cls, directory: Path) -> "LongJob":
        scan, fault_library = (
            write_phantom(directory / "scan.h5"),
            compile_preload("faults", directory),
        )
        return cls(scan, reconstruct_volume(scan, directory / "expected.h5", CENTER), fault_library)

    def get_arguments(self, output: Path) -> list[object]:
        return ["-i", self.scan, "-o", output, "-c", CENTER, "--device.batch", 1]

    def make_fault_environment(
        self, name: str, marker: Path | None = None, rank: int = 0
    ) -> dict[str, str]:
        """The environment for the fault `name` of faults.c. Without `marker`, every run has it."""
        return make_preload_environment(self.fault_library) | {
            "FAULT": name,
            "FAULT_RANK": str(rank),
            "FAULT_MARKER": str(marker or ""),
        }

    def assert_output(self, output: Path, is_resumed: bool = False) -> None:
        assert np.array_equal(read_volume(output), self.expected)
        if is_resumed:
            assert (
                0
                < read_dataset(output, "/entry/reconstruction/parameters/resumed_slices")
                < ROW_COUNT
            )
