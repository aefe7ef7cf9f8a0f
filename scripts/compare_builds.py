#!/usr/bin/python3
"""Checks that two builds of tomolith give the same output bits, over seeded combinations of keys.

Each seed draws a phantom, a way to store it, a job and a way to run it. Both programs run that
job, and their voxels, coordinates and stored parameters must be equal.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import tifffile

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support.combinations import VOXEL_CHOICES, Keys, draw_job, draw_phantom
from support.program import MPIRUN, format_flags

TIMEOUT_SECONDS = 600
COMPARED_GROUPS = ["entry/data", "entry/reconstruction/parameters"]
OUTPUT_CHOICES: list[Keys] = [{}, {}, {"output.layout": "parts"}, {"output.format": "tiff"}]


@dataclass
class Combination:
    command: str
    keys: Keys
    rank_count: int


def run_program(command: list[str], directory: Path) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )


def store_scan(generator: random.Random, directory: Path) -> Keys:
    """Stores phantom.h5 as scan.h5 in a random layout. Returns the keys that the layout needs."""
    with h5py.File(directory / "phantom.h5") as file:
        data, flats, darks, angles = (
            file[f"exchange/{name}"][()] for name in ("data", "data_white", "data_dark", "theta")
        )
    keys: Keys = {"input.file": "scan.h5"}
    layout = generator.choice(["exchange", "exchange", "nxtomo", "transmission", "attenuation"])
    if layout in ("exchange", "nxtomo") and generator.random() < 0.3:
        data[len(data) // 3] = 0
        keys["input.tolerate"] = "blank_frames"
    if layout == "nxtomo":
        stacks = [darks, flats[:1], data[:30], flats[1:4], data[30:], flats[4:]]
        image_keys = np.repeat([2, 1, 0, 1, 0, 1], [len(stack) for stack in stacks])
        frame_angles = np.zeros(len(image_keys))
        frame_angles[image_keys == 0] = angles
        datasets: Keys = {
            "entry/definition": "NXtomo",
            "entry/instrument/detector/data": np.concatenate(stacks)[:, ::-1, ::-1],
            "entry/instrument/detector/image_key": image_keys,
            "entry/instrument/detector/x_flipped": True,
            "entry/instrument/detector/y_flipped": True,
            "entry/sample/rotation_angle": frame_angles,
        }
    elif layout == "exchange":
        datasets = {"exchange/data": data, "exchange/theta": angles}
        datasets |= {"exchange/data_white": flats, "exchange/data_dark": darks}
    else:
        transmission = np.clip(data / np.maximum(flats.mean(axis=0), 1), 1e-3, 2).astype("f4")
        values = transmission if layout == "transmission" else -np.log(transmission)
        datasets = {"exchange/data": values, "exchange/theta": angles}
        keys["input.signal"] = layout
    compression = generator.choice([None, "gzip"])
    with h5py.File(directory / "scan.h5", "w") as file:
        for name, value in datasets.items():
            file.create_dataset(
                name, data=value, compression=compression if np.ndim(value) == 3 else None
            )
    return keys


def draw_combination(seed: int, options: argparse.Namespace, directory: Path) -> Combination:
    generator = random.Random(seed)
    phantom = draw_phantom(generator, options.scale)
    command = [options.expected, "phantom", "-o", "phantom.h5", *format_flags(phantom)]
    run_program(command, directory).check_returncode()
    keys = store_scan(generator, directory) | draw_job(generator)
    keys["device.kernel"] = generator.choice(options.kernels.split(","))
    keys["device.fft"] = generator.choice(options.ffts.split(","))
    keys["geometry.center"] = "auto" if generator.random() < 0.25 else phantom["center"]
    if keys["reconstruction.method"] == "direct" and generator.random() < 0.2:
        keys["reconstruction.interpolation"] = generator.choice(["oversampled", "nearest"])
    if generator.random() < 0.3:
        keys["input.rows"] = (2, 2 * generator.randrange(2, phantom["rows"] // 2))
    if generator.random() < 0.25 and keys["geometry.center"] != "auto":
        shifts = [generator.uniform(-1, 1) for _ in range(phantom["angles"])]
        np.savetxt(directory / "shifts.txt", shifts)
        keys["geometry.shifts"] = "shifts.txt"
    rank_count = generator.choice([1, 1, 1, 2, 3])
    if generator.random() < 0.8:
        keys |= generator.choice(OUTPUT_CHOICES) | generator.choice(VOXEL_CHOICES)
        return Combination("reconstruct", keys, rank_count)
    centers = tuple(round(phantom["center"] + step * 0.25, 2) for step in range(-3, 4))
    keys |= {"geometry.center": phantom["center"], "geometry.field_of_view": "normal"}
    keys |= generator.choice([{"values": centers}, {"key": "geometry.tilt", "values": (-1, 0, 2)}])
    return Combination("sweep", keys, rank_count)


def read_output(path: Path) -> dict[str, bytes]:
    """The bytes of the voxels, the coordinates and the parameters, by name."""
    arrays = {name.name: tifffile.imread(name) for name in path.glob("slice_*.tif")}
    with h5py.File(path / "tomolith.h5" if path.is_dir() else path) as file:
        for group in COMPARED_GROUPS:
            arrays |= {dataset.name: np.asarray(dataset[()]) for dataset in file[group].values()}
    return {name: f"{a.dtype}{a.shape}".encode() + a.tobytes() for name, a in arrays.items()}


def run_combination(program: str, combination: Combination, directory: Path) -> dict[str, bytes]:
    launcher = [*MPIRUN, "--allow-run-as-root", "-n", str(combination.rank_count)]
    if combination.rank_count == 1:
        launcher = []
    output_path = Path(tempfile.mkdtemp(dir=directory)) / "volume"
    flags = format_flags(combination.keys | {"output.file": output_path})
    process = run_program([*launcher, program, combination.command, *flags], directory)
    if process.returncode != 0:
        return {f"exit status {process.returncode}": b""}
    return read_output(output_path)


def resolve_program(name: str) -> str:
    return str(Path(shutil.which(name) or name).resolve(strict=True))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expected", type=resolve_program, help="the program that is trusted")
    parser.add_argument("actual", type=resolve_program, help="the program under test")
    parser.add_argument("--count", type=int, default=100, help="the number of combinations")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the scans' dimensions")
    parser.add_argument("--kernels", default="vector,local", help="values of device.kernel")
    parser.add_argument("--ffts", default="vkfft,clfft", help="values of device.fft")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    counts = {"equal": 0, "different": 0, "failed in both": 0}
    for seed in range(options.first_seed, options.first_seed + options.count):
        with tempfile.TemporaryDirectory(prefix="tomolith-compare-") as name:
            combination = draw_combination(seed, options, Path(name))
            expected = run_combination(options.expected, combination, Path(name))
            actual = run_combination(options.actual, combination, Path(name))
        names = sorted(key for key in expected | actual if expected.get(key) != actual.get(key))
        result = "different" if names else "equal" if len(expected) > 1 else "failed in both"
        counts[result] += 1
        if result != "equal":
            flags = " ".join(format_flags(combination.keys))
            print(f"seed {seed}: {result}: {', '.join((names or list(expected))[:5])}")
            print(f"  {combination.rank_count} x {combination.command} {flags}", flush=True)
    print(", ".join(f"{count} {result}" for result, count in counts.items()))
    return int(counts["different"] > 0 or counts["equal"] == 0)


if __name__ == "__main__":
    sys.exit(main())
