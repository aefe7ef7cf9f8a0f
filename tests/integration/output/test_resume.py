"""Stops, kills and write failures lose no checkpointed work and leave no final output.

TOMOLITH_KILLS sets the number of kills for each layout.
"""

import contextlib
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

from support.files import read_dataset, read_volume
from support.program import format_flags, run_tomolith, start_tomolith, wait_until

ROW_COUNT = 240
LAYOUTS = {"single": {}, "parts": {"output.layout": "parts"}, "tiff": {"output.format": "tiff"}}
NO_KILL_TIMEOUT = {"OMPI_MCA_odls_base_sigkill_timeout": 0}


def make_command(scan, output, layout, batch=2, center=31.5):
    keys = {**LAYOUTS[layout], "device.batch": batch}
    return ["reconstruct", "-i", scan, "-o", output, "-c", center, *format_flags(keys)]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("resume") / "scan.h5"
    run_tomolith(
        "phantom", "-o", path, "--size", 64, "--rows", ROW_COUNT, "--angles", 150, "--noise", 0.01
    )
    return path


@pytest.fixture(scope="module")
def expected_output(scan):
    output = scan.with_name("full.h5")
    run_tomolith(*make_command(scan, output, "single"))
    return output


def read_voxels(output):
    if output.is_dir():
        return np.stack([tifffile.imread(path) for path in sorted(output.glob("*.tif"))])
    return read_volume(output)


def read_resumed_slices(output):
    metadata_path = output / "tomolith.h5" if output.is_dir() else output
    return read_dataset(metadata_path, "/entry/reconstruction/parameters/resumed_slices")


def assert_finished(output, expected_output):
    assert np.array_equal(read_voxels(output), read_voxels(expected_output))
    assert (
        output.with_suffix(".png").read_bytes() == expected_output.with_suffix(".png").read_bytes()
    )
    assert not list(output.parent.glob("*.partial*")) + list(output.parent.glob("*.progress"))
    assert len(list(output.parent.glob("*.parts-*"))) <= 1


def get_checkpoint_bytes(output):
    try:
        return Path(f"{output}.progress").stat().st_size
    except FileNotFoundError:
        return 0


def wait_for_checkpoint(process, output, min_bytes):
    while (
        process.poll() is None and get_checkpoint_bytes(output) < min_bytes and not output.exists()
    ):
        time.sleep(0.001)


def get_rank_pids(process, ranks):
    if not ranks:
        return [process.pid]
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(text) for path in lists for text in path.read_text().split()]


def stop_early(arguments, output, ranks=None):
    with start_tomolith(*arguments, ranks=ranks) as process:
        wait_for_checkpoint(process, output, get_checkpoint_bytes(output) + 1)
        os.kill(get_rank_pids(process, ranks)[-1], signal.SIGUSR1)
        assert process.wait(60) == 75
    assert not output.exists()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stopped_job_resumes_with_another_rank_count(scan, expected_output, tmp_path, layout):
    output = tmp_path / "out.h5"
    stop_early(make_command(scan, output, layout, batch=1), output, ranks=2)
    run_tomolith(*make_command(scan, output, layout, batch=7), ranks=3)
    assert 0 < read_resumed_slices(output) < ROW_COUNT
    assert_finished(output, expected_output)


def test_a_resumed_job_keeps_its_automatic_center_and_range(scan, tmp_path):
    def make_automatic_command(output):
        return [*make_command(scan, output, "single", center="auto"), "--output.dtype", "uint16"]

    expected_output, output = tmp_path / "full.h5", tmp_path / "out.h5"
    run_tomolith(*make_automatic_command(expected_output))
    stop_early(make_automatic_command(output), output)
    run_tomolith(*make_automatic_command(output), ranks=2)
    assert read_resumed_slices(output) > 0
    assert_finished(output, expected_output)
    for name in "center", "center_confidence", "range":
        path = f"/entry/reconstruction/parameters/{name}"
        assert np.array_equal(read_dataset(output, path), read_dataset(expected_output, path))


def test_another_jobs_partial_is_discarded_only_with_overwrite(scan, expected_output, tmp_path):
    output = tmp_path / "out.h5"
    stop_early(make_command(scan, output, "single", batch=1, center=30), output)
    assert "unfinished" in run_tomolith("reconstruct", f"{output}.partial", status=2).stderr
    checkpoint_log = Path(f"{output}.progress").read_bytes()
    message = run_tomolith(*make_command(scan, output, "single"), status=2).stderr
    assert "geometry.center was 30, now 31.5" in message
    assert "output.overwrite" in message
    assert Path(f"{output}.progress").read_bytes() == checkpoint_log
    run_tomolith(*make_command(scan, output, "single"), "--output.overwrite", "true")
    assert read_resumed_slices(output) == 0
    assert_finished(output, expected_output)


def test_a_failed_collective_write_ends_all_ranks(scan, expected_output, tmp_path):
    output = tmp_path / "out.h5"
    with start_tomolith(*make_command(scan, output, "single", batch=1), ranks=2) as process:
        wait_for_checkpoint(process, output, 7000)  # some slices, so the file has its full length
        for rank in get_rank_pids(process, 2):
            resource.prlimit(rank, resource.RLIMIT_FSIZE, (3_900_000, 3_900_000))
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert message.count(f"cannot write {output}.partial") == 1
    assert "File too large" in message
    assert not output.exists()
    run_tomolith(*make_command(scan, output, "single"))
    assert read_resumed_slices(output) > ROW_COUNT // 2
    assert_finished(output, expected_output)


def is_alive(process_id):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def kill_at_random(arguments, output, generator):
    """The checkpoint log grows by 536 bytes per slice, so its size triggers the kill."""
    ranks = generator.choice([None, 2, 3])
    first, last = get_checkpoint_bytes(output) + 1, 536 * ROW_COUNT + 20_000
    trigger_bytes = generator.choice(
        [first, last, *generator.choices(range(first, max(last, first + 1)), k=3)]
    )
    delay, is_every_rank, rank_fraction = (
        generator.expovariate(1 / 0.005),
        generator.random() < 0.5,
        generator.random(),
    )
    with start_tomolith(*arguments, ranks=ranks, env=NO_KILL_TIMEOUT) as process:
        wait_for_checkpoint(process, output, trigger_bytes)
        time.sleep(delay)
        target_pids: list[int] = []
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            target_pids = get_rank_pids(process, ranks) if process.poll() is None else []
            for pid in (
                target_pids
                if is_every_rank
                else target_pids[int(rank_fraction * len(target_pids)) :][:1]
            ):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, target_pids)), 60)
        # mpirun 4.1 can deadlock in its own shutdown, after all ranks have exited.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        return process.returncode != 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_kills_at_random_times(scan, expected_output, tmp_path, layout):
    generator = random.Random(layout)
    required_kill_count, kill_count = int(os.environ.get("TOMOLITH_KILLS", "2")), 0
    for trial in range(4 * required_kill_count):
        output = tmp_path / str(trial) / "out.h5"
        for _ in range(generator.choice([1, 2])):
            arguments = make_command(scan, output, layout, batch=generator.choice([1, 2, 5]))
            kill_count += kill_at_random(arguments, output, generator)
            assert not output.exists() or np.array_equal(
                read_voxels(output), read_voxels(expected_output)
            )
        run_tomolith(*make_command(scan, output, layout), ranks=generator.choice([None, 2]))
        assert_finished(output, expected_output)
        if kill_count >= required_kill_count:
            break
    assert kill_count >= required_kill_count
