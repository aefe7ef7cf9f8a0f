"""The limit on the fraction of repaired pixels."""

import signal

import numpy as np
import pytest

from support.files import write_scan
from support.program import TIMEOUT_SECONDS, run_tomolith, start_tomolith, wait_until


def test_too_many_bad_pixels_are_refused_every_time(tmp_path):
    counts = np.random.default_rng(2).uniform(0.5, 0.9, (45, 80, 120))
    counts[:, 20:44, ::5] = np.nan  # 6% of the scan, but under 5% of what follows any row past 28
    flat = np.ones((1, 80, 120))
    scan = write_scan(tmp_path / "scan.h5", counts, np.arange(45) * 4.0, flat, flat / 100)
    job = ["reconstruct", "-i", scan, "-c", 60, "-o", tmp_path / "out.h5", "--device.batch", 2]
    for _ in range(2):
        assert "add bad_pixels to" in run_tomolith(*job, status=2).stderr
        assert [path.name for path in tmp_path.iterdir()] == ["scan.h5"]
    assert f"{45 * 24 * 24} repaired" in run_tomolith(*job, "--input.tolerate", "bad_pixels").stderr


@pytest.mark.parametrize(("bad_columns", "status"), [(5, 0), (6, 2)])
def test_repair_counts_accumulate_across_a_stop(long_job, tmp_path, bad_columns, status):
    """The limit is 5%. With 6 bad columns of 100, only the sum of both runs exceeds it."""
    counts = np.random.default_rng(2).uniform(0.5, 0.9, (45, 12, 100))
    counts[:, :, 10 : 10 + 10 * bad_columns : 10] = np.nan
    counts[0, 0, 10] = 0.7
    flat, marker = np.ones((1, 12, 100)), tmp_path / "marker"
    scan = write_scan(tmp_path / "scan.h5", counts, np.arange(45) * 4, flat, flat / 100)
    command = ["reconstruct", "-i", scan, "-c", 50, "-o", tmp_path / "out.h5", "--device.batch", 1]
    with start_tomolith(*command, env=long_job.make_fault_environment("delay", marker)) as process:
        wait_until(lambda: marker.exists() or process.poll() is not None)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(TIMEOUT_SECONDS) == 75
    assert "Resuming" in run_tomolith(*command, status=status).stderr
