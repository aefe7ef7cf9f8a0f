"""Sizes past 32 bits, on two ranks. The reference is the same rows, reconstructed one by one."""

import os

import h5py
import numpy as np
import pytest

from support.program import format_flags, get_plan_value, reconstruct_volume, run_tomolith

pytestmark = pytest.mark.skipif(
    not os.environ.get("TOMOLITH_LARGE"), reason="TOMOLITH_LARGE is not set"
)
CENTER = 500.3


def check_on_two_ranks(scan, keys, row_bytes, rows):
    output = scan.with_name("volume.h5")
    job = ["-i", scan, "-o", output, "-c", CENTER, *format_flags(keys)]
    assert int(get_plan_value("slices_per_slab", *job, ranks=2)) * row_bytes > 2**31
    run_tomolith("reconstruct", *job, ranks=2, timeout=900)
    with h5py.File(output) as file:
        volume = file["/entry/data/data"]
        for row in rows:
            one_row = {**keys, "input.rows": (row, row + 1)}
            (single_slice,) = reconstruct_volume(scan, scan.with_name(f"{row}.h5"), CENTER, one_row)
            assert single_slice.std() > 0 and np.array_equal(volume[row], single_slice)
        voxel_count = volume.size
    output.unlink()
    return voxel_count


def test_output_slabs_past_2_gib_and_a_volume_past_2_to_the_32_voxels(tmp_path):
    scan = tmp_path / "scan.h5"
    shape = {"size": 2048, "rows": 1040, "angles": 8, "noise": 0.02}
    run_tomolith("phantom", "-o", scan, *format_flags(shape))
    rows = [0, 127, 128, 129, 130, 259, 511, 512, 1023, 1024, 1039]
    assert check_on_two_ranks(scan, {"device.batch": 130}, 4 * 2048**2, rows) > 2**32


@pytest.mark.parametrize("read_mode", ["scatter", "each"])
def test_input_slabs_past_2_gib(tmp_path, read_mode):
    scan, (angles, rows, columns) = tmp_path / "scan.h5", (1100, 480, 1024)
    generator = np.random.default_rng(1)
    with h5py.File(scan, "w") as file:
        file["exchange/theta"] = np.linspace(0, 180, angles, endpoint=False)
        data = file.create_dataset("exchange/data", (angles, rows, columns), "f8")
        for angle in range(angles):
            data[angle] = generator.random((rows, columns))
    keys = {
        "input.signal": "attenuation",
        "input.read": read_mode,
        "device.batch": rows // 2,
        "device.host_memory": "16G",
        "reconstruction.region": (480, 544, 480, 544),
    }
    check_on_two_ranks(scan, keys, 8 * angles * columns, [0, 239, 240, 479])
    scan.unlink()
