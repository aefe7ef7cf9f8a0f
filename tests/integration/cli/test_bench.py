"""`tomolith bench`."""

import re

from support.program import run_tomolith

EXPECTED_STAGES = {
    "direct": {"correct", "filter", "backproject"},
    "fourier": {"correct", "filter", "grid", "transform"},
}


def test_bench_times_every_stage_and_leaves_no_files(tmp_path):
    # One row, so that a fast device's time per slice does not round to zero.
    flags = ["--size", 128, "--rows", 1, "--folder", tmp_path, "--gigabytes", 0.1]
    report = run_tomolith("bench", *flags).stdout
    for method, expected_stages in EXPECTED_STAGES.items():
        (line,) = re.findall(rf"^{method} .*ms per slice: (.*)", report, re.MULTILINE)
        times = {stage: float(time) for stage, time in map(str.split, line.split(", "))}
        assert set(times) == expected_stages | {"all"}
        assert all(time > 0 for time in times.values()), line
    assert re.search(r"GB/s: up \d+\.\d+, down \d+\.\d+", report)
    for name in "collective", "parallel":
        assert re.search(rf"{name} write, GB/s: \d+\.\d+", report), name
    assert not list(tmp_path.iterdir())
