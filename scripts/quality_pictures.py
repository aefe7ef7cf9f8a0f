#!/usr/bin/python3
"""Usage: scripts/quality_pictures.py [DIRECTORY]

Draws the pictures of doc/quality.md into DIRECTORY, or doc/pictures, and prints its measurements.
Those of real data need the directory of public scans in TOMOLITH_SCANS.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from reference.frame_stages import propagate_fresnel
from reference.metrics import compute_relative_error, compute_ring_amplitude
from support.program import ROOT, format_flags, reconstruct_volume, run_tomolith
from support.real_sinograms import CENTERS, bin_slice, reconstruct_real_sinogram

Array = NDArray[Any]

SIZE, ROW_COUNT, ANGLE_COUNT, CENTER = 256, 5, 400, 127.5
SEEDS = range(1, 201)
STRIPES, ZINGERS = {"stripes": 0.055}, {"zingers": 0.001}
ALL, SORTING = {"preprocess.stripes": "all"}, {"preprocess.stripes": "sorting"}
MEDIAN = {"preprocess.outliers": "median"}
PICTURED_SINOGRAM, REGION = "all_stripe_types_sample1.tif", slice(830, 1730)


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.scan, self.output = directory / "scan.h5", directory / "slice.h5"

    def write_phantom(self, **settings: float) -> None:
        defaults = {"size": SIZE, "rows": ROW_COUNT, "angles": ANGLE_COUNT, "noise": 0.005}
        run_tomolith("phantom", "-o", self.scan, "--overwrite", *format_flags(defaults | settings))

    def reconstruct_slice(self, keys: dict[str, Any] | None = None, rows: int = ROW_COUNT) -> Array:
        self.output.unlink(missing_ok=True)
        middle = {"input.rows": (rows // 2, rows // 2 + 1), "reconstruction.mask": "circle"}
        return np.asarray(
            reconstruct_volume(self.scan, self.output, CENTER, middle | (keys or {}))[0]
        )


def save_image(path: Path, slices: list[Array]) -> None:
    """Side by side, each in its own grey range; few grey levels keep the file small."""
    ranges = [np.percentile(image, (1, 99.5)) for image in slices]
    levels = np.hstack([np.interp(*pair, (0, 31)) for pair in zip(slices, ranges, strict=True)])
    Image.fromarray((levels.round() * 255 / 31).astype(np.uint8)).save(path, optimize=True)


def reconstruct_phase_contrast(workspace: Workspace) -> list[Array]:
    """The phantom with 1/50 of its attenuation, after Fresnel propagation over 30 mm."""
    rows = 64
    workspace.write_phantom(rows=rows, noise=0, energy=20, distance=30, **{"pixel-size": 1})
    with h5py.File(workspace.scan, "r+") as file:
        frames, dark = file["exchange/data"], file["exchange/data_dark"][()].mean(0)
        beam = file["exchange/data_white"][()].mean(0) - dark
        faint = -np.log((frames[()] - dark) / beam) / 50
        counts = np.random.default_rng(0).poisson(
            beam * propagate_fresnel(faint, 1, 20, 30, 100, 1)
        )
        frames[...] = (counts + dark).clip(0, 65535)
    paganin = {"preprocess.phase.method": "paganin", "preprocess.phase.delta_beta": 100}
    return [workspace.reconstruct_slice(rows=rows), workspace.reconstruct_slice(paganin, rows)]


def measure_error_reduction(
    workspace: Workspace, fault: dict[str, float], keys: dict[str, str]
) -> None:
    reductions, changes = [], []
    for seed in SEEDS:
        workspace.write_phantom(seed=seed)
        clean = workspace.reconstruct_slice()
        changes.append(compute_relative_error(workspace.reconstruct_slice(keys), clean))
        workspace.write_phantom(seed=seed, **fault)
        before, after = (
            compute_relative_error(workspace.reconstruct_slice(job_keys), clean)
            for job_keys in (None, keys)
        )
        reductions.append(before / after)
    print(
        f"{keys}: reduces the error {np.median(reductions):.1f} times, "
        f"and {min(reductions):.1f} at least; "
        f"changes a clean scan by {np.median(changes):.2%}, and {max(changes):.2%} at most"
    )


def measure_real_rings(scans: Path, directory: Path, picture: Path) -> None:
    for name in CENTERS:
        before, after = (
            reconstruct_real_sinogram(scans, name, directory / f"{name}.{method}.h5", method)
            for method in ("none", "all")
        )
        print(
            f"{name}: ring amplitude {compute_ring_amplitude(before):.2e} before, "
            f"{compute_ring_amplitude(after):.2e} after; the binned slice changes by "
            f"{compute_relative_error(bin_slice(after), bin_slice(before)):.1%}"
        )
        if name == PICTURED_SINOGRAM:
            save_image(picture, [bin_slice(image[REGION, REGION], 3) for image in (before, after)])


def main() -> None:
    output_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "doc" / "pictures"
    output_directory.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        if scans := os.environ.get("TOMOLITH_SCANS"):
            measure_real_rings(Path(scans), Path(directory), output_directory / "real_rings.png")
        workspace = Workspace(Path(directory))
        workspace.write_phantom(**ZINGERS)
        save_image(
            output_directory / "zingers.png",
            [workspace.reconstruct_slice(), workspace.reconstruct_slice(MEDIAN)],
        )
        workspace.write_phantom(**STRIPES)
        save_image(
            output_directory / "rings.png",
            [
                workspace.reconstruct_slice(),
                workspace.reconstruct_slice(SORTING),
                workspace.reconstruct_slice(ALL),
            ],
        )
        save_image(output_directory / "phase.png", reconstruct_phase_contrast(workspace))
        for fault, keys in [(ZINGERS, MEDIAN), (STRIPES, ALL), (STRIPES, SORTING)]:
            measure_error_reduction(workspace, fault, keys)


if __name__ == "__main__":
    main()
