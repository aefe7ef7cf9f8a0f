"""Runs the program under test."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from support.files import read_volume

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 300.0  # only a hang takes this long, even with kernels to compile
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
# Otherwise mpirun loads PoCL, whose compiler keeps SIGUSR1 from being forwarded.
FORWARD_SIGNALS = {"HWLOC_COMPONENTS": "-opencl"}


def find_program() -> str:
    """$TOMOLITH, else build/tomolith, else tomolith on PATH."""
    built_path = ROOT / "build" / "tomolith"
    name = os.environ.get("TOMOLITH") or (str(built_path) if built_path.exists() else "tomolith")
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} was not found: build it, or set TOMOLITH")
    return os.path.abspath(path)


@contextlib.contextmanager
def start_tomolith(
    *arguments: object,
    ranks: int | None = None,
    wrapper: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    **options: Any,
) -> Iterator["subprocess.Popen[str]"]:
    """Starts the program, and terminates it when the block exits.

    `ranks` starts it through mpirun, and `wrapper` through a tool such as a debugger.
    """
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    extra_environment = {name: str(value) for name, value in (env or {}).items()}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*launcher, *wrapper, find_program(), *map(str, arguments)],
        env={**os.environ, **ALLOW_ROOT, **FORWARD_SIGNALS, **extra_environment},
        text=True,
        errors="replace",
        **{**pipes, **options},
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)  # first, so that mpirun terminates its ranks
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


def run_tomolith(
    *arguments: object, status: int | None = 0, timeout: float = TIMEOUT_SECONDS, **options: Any
) -> "subprocess.CompletedProcess[str]":
    """Runs the program and checks its exit status, unless that is None.

    The options are those of `start_tomolith`: ranks, env, cwd and so on.
    """
    with start_tomolith(*arguments, **options) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    assert status in (None, process.returncode), (
        f"{process.args!r} exited with {process.returncode}, not {status}:\n{stderr}"
    )
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def get_plan_value(key: str, *job: object, **options: Any) -> str:
    """One value of the plan that a dry run of the job prints."""
    plan = run_tomolith("reconstruct", *job, "--dry-run", **options).stdout.split("\nplan:")[1]
    (value,) = re.findall(rf"^  {key}: (.*)", plan, re.MULTILINE)
    return value


def compile_preload(name: str, directory: Path) -> Path:
    """Compiles mocks/`name`.c into a shared library in `directory`."""
    library, source = directory / f"{name}.so", Path(__file__).with_name("mocks") / f"{name}.c"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-std=c23", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*compiler, *options, "-o", library, source, "-ldl"], check=True)
    return library


def make_preload_environment(library: Path) -> dict[str, str]:
    return {
        "LD_PRELOAD": str(library),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def format_flags(keys: Mapping[str, object]) -> list[str]:
    """{"input.rows": (2, 5)} becomes ["--input.rows", "2,5"]."""
    flags = []
    for key, value in keys.items():
        items = value if isinstance(value, (list, tuple)) else [value]
        texts = (str(item).lower() if isinstance(item, bool) else str(item) for item in items)
        flags += [f"--{key}", ",".join(texts)]
    return flags


def reconstruct_volume(
    scan: Path,
    output: Path,
    center: float | str,
    keys: Mapping[str, object] | None = None,
    **options: Any,
) -> NDArray[Any]:
    """Runs `tomolith reconstruct` with the additional `keys`, and returns its (z, y, x) volume."""
    run_tomolith(
        "reconstruct", "-i", scan, "-o", output, "-c", center, *format_flags(keys or {}), **options
    )
    return read_volume(output)


def wait_until(condition: Callable[[], Any], timeout: float = TIMEOUT_SECONDS) -> Any:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timeout after {timeout} s"
        time.sleep(0.02)
    return result


def make_phase_keys(ratio):
    return {
        "preprocess.phase.method": "paganin",
        "preprocess.phase.delta_beta": ratio,
        "preprocess.phase.energy": 20,
        "preprocess.phase.distance": 30,
        "geometry.pixel_size": 1,
    }
