"""The bits of a volume do not depend on how the work is partitioned."""

import numpy as np
import pytest

from support.program import format_flags, reconstruct_volume, run_tomolith

CENTER = 35.3
ROW_COUNT = 37


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("repeatability") / "scan.h5"
    shape = {"size": 67, "rows": ROW_COUNT, "angles": 45, "center": CENTER, "noise": 0.02}
    run_tomolith("phantom", "-o", path, *format_flags(shape))
    return path


@pytest.fixture(scope="module")
def full_volume(scan):
    volume = reconstruct_volume(scan, scan.with_name("full.h5"), CENTER)
    assert volume.shape == (ROW_COUNT, 67, 67) and volume.std(axis=(1, 2)).min() > 0
    return volume


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32))


@pytest.mark.parametrize("read_mode", ["scatter", "each"])
@pytest.mark.parametrize("ranks, batch", [(1, "auto"), (2, "auto"), (3, 4), (5, 1)])
def test_ranks_and_read_modes(tmp_path, scan, full_volume, ranks, batch, read_mode):
    keys = {"input.read": read_mode, "device.batch": batch}
    assert_same_bits(
        reconstruct_volume(scan, tmp_path / "out.h5", CENTER, keys, ranks=ranks), full_volume
    )


def test_more_ranks_than_slices(tmp_path, scan, full_volume):
    actual = reconstruct_volume(
        scan, tmp_path / "out.h5", CENTER, {"input.rows": (10, 21)}, ranks=16
    )
    assert_same_bits(actual, full_volume[10:21])


@pytest.mark.parametrize("first, end", [(0, 1), (5, 22), (36, 37)])
def test_rows(tmp_path, scan, full_volume, first, end):
    actual = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {"input.rows": (first, end)})
    assert_same_bits(actual, full_volume[first:end])


def test_batches_on_each_kernel_and_fft(tmp_path, scan, kernel, fft):
    keys = {"device.kernel": kernel, "device.fft": fft}
    first, *others = (
        reconstruct_volume(scan, tmp_path / f"{batch}.h5", CENTER, {**keys, "device.batch": batch})
        for batch in (1000, 1, 19)
    )
    for other in others:
        assert_same_bits(other, first)
