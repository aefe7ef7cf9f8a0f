#!/usr/bin/env python3
"""Times every command, method, input layout, stage and output, and prints a Markdown table.

Unless a case says otherwise, it is a whole process that reconstructs a contiguous scan at a given
centre, by the Fourier method, to parts. That is the fastest job, so it shows other costs best.
The scans stay in the directory, and are reused. Needs tifffile, and hdf5plugin with Zstandard.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import hdf5plugin
import numpy as np
import tifffile

PROGRAM = os.environ.get("TOMOLITH", "tomolith")
STACKS = {"data_dark": "dark", "data_white": "flat", "data": "tomo"}
COMPRESSIONS: dict[str, dict[str, Any]] = {
    "chunks": {},
    "bitshuffle": dict(hdf5plugin.Bitshuffle()),
    "lz4": dict(hdf5plugin.LZ4()),
    "blosc": dict(hdf5plugin.Blosc()),
    "zstd": dict(hdf5plugin.Zstd(1)),
    "gzip": {"compression": "gzip", "compression_opts": 1, "shuffle": True},
}
PHANTOMS = ["contiguous", "turn"]
SWEEP_SLICES = 21


class Shape(NamedTuple):
    angles: int
    rows: int
    columns: int

    def __str__(self) -> str:
        return f"{self.angles}x{self.rows}x{self.columns}"

    def get_center(self, layout: str) -> float:
        return self.columns // (8 if layout == "turn" else 2) + 3.3


class Case(NamedTuple):
    name: str
    flags: str = ""
    layout: str = "contiguous"
    voxel_fraction: float = 1  # of the normal volume's voxels
    command: str = "reconstruct"
    ranks: int = 1


def list_cases(shape: Shape) -> list[Case]:
    direct = "--reconstruction.method direct"
    paganin = "--preprocess.phase.method paganin --preprocess.phase.delta_beta 200"
    half, center = shape.columns // 2, shape.get_center("contiguous")
    centers = f"--from {center - 5} --to {center + 5} --step 0.5"
    tilts = "--key geometry.tilt --values " + ",".join(str(i / 50) for i in range(SWEEP_SLICES))
    sweep_fraction = SWEEP_SLICES / shape.rows
    return [
        Case("fourier"),
        Case("fourier, clFFT", "--device.fft clfft"),
        Case("direct", direct),
        Case("direct, clFFT", f"{direct} --device.fft clfft"),
        Case("direct, single precision", f"{direct} --reconstruction.precision single"),
        Case("direct, oversampled", f"{direct} --reconstruction.interpolation oversampled"),
        Case("direct, nearest", f"{direct} --reconstruction.interpolation nearest"),
        Case(
            "direct, region",
            f"{direct} --reconstruction.region 0,{half},0,{half}",
            voxel_fraction=0.25,
        ),
        Case("direct, extended field", direct, "turn", 4),
        Case("extended field", layout="turn", voxel_fraction=4),
        *[Case(f"input: {layout}", layout=layout) for layout in COMPRESSIONS],
        *[Case(f"input: {layout}", layout=layout) for layout in ("virtual", "sinograms", "float")],
        Case("input: tiff", f"--geometry.angle_range 0,{180 - 180 / shape.angles}", "tiff"),
        Case("centre: auto", "-c auto"),
        Case("centre and tilt: auto", "-c auto --geometry.tilt auto"),
        Case("tilt", "--geometry.tilt 0.3"),
        Case("outliers", "--preprocess.outliers median"),
        Case("stripes: sorting", "--preprocess.stripes sorting"),
        Case("stripes: all", "--preprocess.stripes all"),
        Case("paganin", paganin),
        Case("binning by 2", "--input.binning 2", voxel_fraction=0.125),
        Case("mask", "--reconstruction.mask circle"),
        Case("output: single", "--output.layout single"),
        Case("output: tiff", "--output.format tiff --output.layout single"),
        Case("output: uint16", "--output.dtype uint16"),
        Case("output: uint8", "--output.dtype uint8"),
        Case("4 ranks, scatter", ranks=4),
        Case("4 ranks, each", "--input.read each", ranks=4),
        Case("4 ranks, single", "--output.layout single", ranks=4),
        Case("sweep", centers, voxel_fraction=sweep_fraction, command="sweep"),
        Case(
            "sweep, direct", f"{centers} {direct}", voxel_fraction=sweep_fraction, command="sweep"
        ),
        Case("sweep of tilts", tilts, voxel_fraction=sweep_fraction, command="sweep"),
        Case("center", command="center"),
        Case("center, gzip", layout="gzip", command="center"),
        Case("inspect", command="inspect"),
        Case("inspect, gzip", layout="gzip", command="inspect"),
        Case("phantom", command="phantom"),
    ]


def get_scan_path(directory: Path, shape: Shape, layout: str) -> Path:
    return directory / f"{shape}-{layout}{'' if layout == 'tiff' else '.h5'}"


def make_phantom_command(path: Path, shape: Shape, layout: str) -> list[str]:
    return [
        *[PROGRAM, "phantom", "-o", str(path)],
        *f"--angles {shape.angles} --rows {shape.rows} --size {shape.columns}".split(),
        *f"--center {shape.get_center(layout)} --range {360 if layout == 'turn' else 180}".split(),
        *["--noise", "0.005", "--pixel-size", "1", "--energy", "20", "--distance", "100"],
    ]


def save_exchange(scan: h5py.Group, path: Path, layout: str) -> None:
    with h5py.File(path, "w") as file:
        file["exchange/theta"] = scan["theta"][()]
        for name in STACKS:
            frames, dataset_path = scan[name], f"exchange/{name}"
            if layout == "sinograms":
                file[dataset_path] = np.ascontiguousarray(frames[()].swapaxes(0, 1))
                file[dataset_path].attrs["axes"] = "y:theta:x"
                continue
            storage: dict[str, Any] = {"dtype": "f4"}
            if layout in COMPRESSIONS:
                storage = {"dtype": "u2", "chunks": (1, *frames.shape[1:]), **COMPRESSIONS[layout]}
            copy = file.create_dataset(dataset_path, frames.shape, **storage)
            for i, frame in enumerate(frames):
                copy[i] = frame


def save_virtual_nxtomo(chunked: Path, path: Path) -> None:
    with h5py.File(chunked, "r") as source, h5py.File(path, "w") as file:
        stacks = [source["exchange"][name] for name in STACKS]
        keys = np.repeat([2, 1, 0], [len(stack) for stack in stacks])
        frames, first = h5py.VirtualLayout((len(keys), *stacks[0].shape[1:]), "u2"), 0
        for stack in stacks:
            frames[first : first + len(stack)] = h5py.VirtualSource(stack)
            first += len(stack)
        file["entry/definition"] = "NXtomo"
        file.create_virtual_dataset("entry/instrument/detector/data", frames)
        file["entry/instrument/detector/image_key"] = keys
        degrees = source["exchange/theta"][()]
        file["entry/sample/rotation_angle"] = np.pad(degrees, (len(keys) - len(degrees), 0))


def make_scan(directory: Path, shape: Shape, layout: str) -> None:
    path = get_scan_path(directory, shape, layout)
    partial_path = path.with_name(f"unfinished-{path.name}")
    if path.exists():
        return
    if layout in PHANTOMS:
        subprocess.run(make_phantom_command(partial_path, shape, layout), check=True)
    elif layout == "virtual":
        save_virtual_nxtomo(get_scan_path(directory, shape, "chunks"), partial_path)
    else:
        with h5py.File(get_scan_path(directory, shape, "contiguous"), "r") as file:
            if layout == "tiff":
                partial_path.mkdir(exist_ok=True)
                for name, prefix in STACKS.items():
                    for i, frame in enumerate(file["exchange"][name]):
                        tifffile.imwrite(partial_path / f"{prefix}_{i}.tif", frame)
            else:
                save_exchange(file["exchange"], partial_path, layout)
    partial_path.rename(path)


def make_scans(directory: Path, shape: Shape, layouts: set[str]) -> None:
    virtual_layouts = layouts & {"virtual"}
    copies = (layouts - virtual_layouts - {"contiguous"}) | (
        {"chunks"} if virtual_layouts else set()
    )
    with ProcessPoolExecutor() as pool:
        for step in {"contiguous"}, copies, virtual_layouts:
            for future in [pool.submit(make_scan, directory, shape, layout) for layout in step]:
                future.result()


def make_command(case: Case, shape: Shape, scan: Path, output: Path, extra_flags: str) -> list[str]:
    if case.command == "phantom":
        return make_phantom_command(output, shape, case.layout)
    if case.command in ("inspect", "center"):
        return [PROGRAM, case.command, "-i", str(scan)]
    keys = {"-c": str(shape.get_center(case.layout)), "--reconstruction.method": "fourier"}
    if case.command == "reconstruct":
        keys["--output.layout"] = "parts"
    arguments = f"{case.flags} {extra_flags}".split()
    keys.update(zip(arguments[::2], arguments[1::2], strict=True))
    launcher = ["mpirun", "--bind-to", "none", "--oversubscribe", "-n", str(case.ranks)]
    return [
        *(launcher if case.ranks > 1 else []),
        *[PROGRAM, case.command, "-i", str(scan), "-o", str(output)],
        *[argument for pair in keys.items() for argument in pair],
    ]


def time_case(
    case: Case, shape: Shape, directory: Path, extra_flags: str = ""
) -> tuple[float | None, str]:
    """The seconds, or None after a failure, and the messages."""
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        scan = get_scan_path(directory, shape, case.layout)
        arguments = make_command(case, shape, scan, Path(scratch) / "out", extra_flags)
        start_time = time.monotonic()
        result = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return (time.monotonic() - start_time if result.returncode == 0 else None), result.stderr


def measure_cases(
    selected_cases: list[Case], shape: Shape, options: argparse.Namespace
) -> Iterator[str]:
    compiling = [
        case for case in selected_cases if case.command == "reconstruct" and case.ranks == 1
    ]
    warm_up_flags = f"--input.rows 0,{min(shape.rows, 64)}"
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 1)) as pool:
        list(
            pool.map(
                lambda case: time_case(case, shape, options.directory, warm_up_flags), compiling
            )
        )
    for case in selected_cases:
        seconds, messages = time_case(case, shape, options.directory)
        if seconds is None or options.verbose:
            print(f"{shape} {case.name}: {seconds}\n{messages}", file=sys.stderr, flush=True)
        voxels = case.voxel_fraction * shape.rows * shape.columns**2
        yield "failed | " if seconds is None else f"{seconds:.2f} | {seconds / voxels * 1e9:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("directory", type=Path, help="for the scans and the outputs; best in memory")
    add("shapes", nargs="+", metavar="ANGLESxROWSxCOLUMNS")
    add("--cases", type=re.compile, default="", help="only those that match this expression")
    add("--scans-only", action="store_true", help="make the scans, and time nothing")
    add("--verbose", action="store_true", help="show each run's messages")
    options = parser.parse_args()
    options.directory = options.directory.resolve(strict=True)

    columns: list[list[str]] = []
    for text in options.shapes:
        shape = Shape(*map(int, text.split("x")))
        selected_cases = [case for case in list_cases(shape) if options.cases.search(case.name)]
        make_scans(options.directory, shape, {case.layout for case in selected_cases})
        if not options.scans_only:
            columns = columns or [["Case", "---", *(case.name for case in selected_cases)]]
            columns.append(
                [
                    f"{shape}, s | ns a voxel",
                    "---|---",
                    *measure_cases(selected_cases, shape, options),
                ]
            )
    for cells in zip(*columns, strict=True):
        print(f"| {' | '.join(cells)} |")
    return int(any(cell.startswith("failed") for column in columns for cell in column))


if __name__ == "__main__":
    sys.exit(main())
