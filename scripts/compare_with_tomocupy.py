#!/usr/bin/env python3
"""Times whole tomolith jobs, beside tomocupy's if that is on PATH, and prints a Markdown table.

All use the ramp filter and write float32. A time runs from the start of the process until its
output is synced. Each program first makes an untimed small run, which fills its kernel caches.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import h5py

JOBS = ["single", "parts", "tiff", "rows", "sweep"]
MIDDLE_ROW_COUNT = 16
SWEEP_CENTERS, SWEEP_STEP = 100, 0.5


class Scan(NamedTuple):
    path: Path
    rows: int
    center: float

    def get_middle_rows(self) -> tuple[int, int]:
        first = max(self.rows - MIDDLE_ROW_COUNT, 0) // 2
        return first, min(first + MIDDLE_ROW_COUNT, self.rows)


class Result(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, of the largest process
    output_bytes: int


def make_tomolith_command(job: str, method: str, scan: Scan, directory: Path) -> list[object]:
    start = scan.center - SWEEP_CENTERS // 2 * SWEEP_STEP
    end = start + (SWEEP_CENTERS - 1) * SWEEP_STEP
    job_flags: dict[str, list[object]] = {
        "single": [],
        "parts": ["--output.layout", "parts"],
        "tiff": ["--output.format", "tiff"],
        "rows": ["--input.rows", "{},{}".format(*scan.get_middle_rows())],
        "sweep": ["--from", start, "--to", end, "--step", SWEEP_STEP, "--row", scan.rows // 2],
    }
    return [
        *[os.environ.get("TOMOLITH", "tomolith"), "sweep" if job == "sweep" else "reconstruct"],
        *["-i", scan.path, "-o", directory / ("out" if job == "tiff" else "out.h5")],
        *["-c", scan.center, "--reconstruction.method", method, *job_flags[job]],
    ]


def make_tomocupy_command(job: str, method: str, scan: Scan, directory: Path) -> list[object]:
    first, end = scan.get_middle_rows()
    half_width = SWEEP_CENTERS // 2 * SWEEP_STEP
    job_flags: dict[str, list[object]] = {
        "single": [],
        "tiff": [],
        "rows": ["--start-row", first, "--end-row", end],
        "sweep": ["--center-search-width", half_width, "--center-search-step", SWEEP_STEP],
    }
    return [
        *["tomocupy", "recon", "--file-name", scan.path, "--out-path-name", directory / "out"],
        *["--rotation-axis", scan.center, "--logs-home", directory, "--fbp-filter", "ramp"],
        *["--reconstruction-type", "try" if job == "sweep" else "full"],
        # Its default format, and what "h5" means, differ between versions.
        *["--save-format", "h5nolinks" if job == "single" else "tiff"],
        *["--reconstruction-algorithm", method, *job_flags[job]],
    ]


def measure_command(command: list[object], directory: Path, verbose: bool) -> Result | None:
    """Runs a command that writes into `directory`. None if it fails."""
    arguments = [str(argument) for argument in command]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start_time = time.monotonic()
        with subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        subprocess.run(["sync", "--file-system", directory], check=True)
        seconds = time.monotonic() - start_time
        if status != 0 or verbose:
            log.seek(0)
            print(shlex.join(arguments), log.read()[-2000:], sep="\n", file=sys.stderr)
    output_bytes = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    return Result(seconds, usage.ru_maxrss * 1024, output_bytes) if status == 0 else None


class Program(NamedTuple):
    name: str
    method: str
    launcher: list[str]

    def run_job(self, job: str, scan: Scan, parent: Path, verbose: bool = False) -> Result | None:
        make_command = make_tomolith_command if self.name == "tomolith" else make_tomocupy_command
        with tempfile.TemporaryDirectory(dir=parent, prefix="compare-") as name:
            directory = Path(name).resolve()
            return measure_command(
                [*self.launcher, *make_command(job, self.method, scan, directory)],
                directory,
                verbose,
            )

    def get_equivalent_job(self, job: str) -> str:
        """tomocupy's fastest output, TIFF, is also compared with our parts."""
        return "tiff" if (self.name, job) == ("tomocupy", "parts") else job


def summarise_runs(runs: list[Result | None]) -> Result | None:
    successful = [run for run in runs if run]
    if len(successful) < len(runs):
        return None
    seconds = statistics.median(run.seconds for run in successful)
    return Result(seconds, max(run.peak_bytes for run in successful), successful[0].output_bytes)


def format_table_rows(
    directory: Path, job: str, results: list[tuple[Program, Result | None]]
) -> list[str]:
    peers = [result.seconds for program, result in results if result and program.name != "tomolith"]
    rows = []
    for program, result in results:
        values = ["failed", "", "", ""]
        if result:
            ratio = f"{result.seconds / min(peers):.2f}" if peers else ""
            sizes = [f"{size / 1e9:.2f}" for size in (result.peak_bytes, result.output_bytes)]
            values = [f"{result.seconds:.2f}", ratio, *sizes]
        cells = [str(directory), job, f"{program.name} {program.method}", *values]
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("scan", type=Path, help="a Data Exchange file, such as `tomolith phantom` makes")
    add("--center", type=float, help="default: the middle of the detector")
    add("--folders", nargs="+", type=Path, default=[Path.cwd()], help="where the outputs go")
    add("--jobs", nargs="+", choices=JOBS, default=JOBS)
    add("--methods", nargs="*", choices=["direct", "fourier"], default=["direct", "fourier"])
    peer_methods = ["fourierrec", "lprec", "linerec"]
    add("--peer-methods", nargs="*", choices=peer_methods, default=peer_methods[:1])
    add("--launcher", type=shlex.split, default=[], help="for tomolith, such as 'mpirun -n 2'")
    add("--repeats", type=int, choices=range(1, 10), default=1, help="the median is shown")
    add("--verbose", action="store_true", help="show the end of each run's messages")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    with h5py.File(options.scan, "r") as file:
        _, rows, columns = file["exchange/data"].shape
    center = (columns - 1) / 2 if options.center is None else options.center
    scan = Scan(options.scan.resolve(), rows, center)

    programs = [Program("tomolith", method, options.launcher) for method in options.methods]
    if shutil.which("tomocupy"):
        programs += [Program("tomocupy", method, []) for method in options.peer_methods]
    else:
        print("tomocupy is not on PATH: timing tomolith alone", file=sys.stderr)
    for program in programs:
        program.run_job("rows", scan, options.folders[0])

    measured: dict[tuple[Path, str, str], Result | None] = {}
    table = [
        "| Folder | Job | Program | Seconds | Of tomocupy's best | Peak memory, GB | Output, GB |",
        "|---|---|---|---|---|---|---|",
    ]
    for directory in options.folders:
        for job in options.jobs:
            results = []
            for program in programs:
                key = directory, program.get_equivalent_job(job), program.method
                if key not in measured:
                    repeats = range(options.repeats)
                    runs = [
                        program.run_job(key[1], scan, directory, options.verbose) for _ in repeats
                    ]
                    measured[key] = summarise_runs(runs)
                results.append((program, measured[key]))
            job_rows = format_table_rows(directory, job, results)
            print(*job_rows, sep="\n", file=sys.stderr, flush=True)
            table += job_rows
    print(*table, sep="\n")
    return 0 if all(measured.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
