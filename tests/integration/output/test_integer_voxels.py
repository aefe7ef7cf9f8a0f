"""Quantization to uint8 and uint16, with explicit and automatic ranges."""

import numpy as np
import pytest

from reference.phantom import make_sample
from support.files import read_dataset, read_volume, write_ellipse_scan, write_scan
from support.program import reconstruct_volume, run_tomolith

HALF_TURN = np.arange(180.0)


@pytest.mark.parametrize(("dtype", "max_level"), [("uint8", 255), ("uint16", 65535)])
def test_integer_voxels_in_a_given_range(tmp_path, dtype, max_level):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN, 120, 60.4, rows=3)
    full_volume = reconstruct_volume(scan, tmp_path / "float.h5", 60.4).astype(np.float64)
    output = tmp_path / "out.h5"
    flags = ["--output.dtype", dtype, "--output.range", "-0.01,0.02"]
    result = run_tomolith("reconstruct", "-i", scan, "-c", 60.4, "-o", output, *flags)
    levels = np.rint((full_volume + 0.01) / 0.03 * max_level)
    assert read_volume(output).dtype == dtype
    assert np.abs(read_volume(output) - levels.clip(0, max_level)).max() <= 1
    clipped_count = int(result.stderr.split("Voxels: ")[1].split()[0])
    assert clipped_count == pytest.approx(np.sum((levels < 0) | (levels > max_level)), abs=2)
    assert clipped_count > 100


def test_automatic_range_covers_the_volume_for_any_rows(tmp_path):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN[::2], 120, 60.4, rows=9)
    keys = {"output.dtype": "uint16"}
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", 60.4, keys)
    assert 0 < full_volume.min() < 15000 < 50000 < full_volume.max() < 65535
    partial_volume = reconstruct_volume(
        scan, tmp_path / "part.h5", 60.4, keys | {"input.rows": (1, 3)}, ranks=2
    )
    assert np.array_equal(partial_volume, full_volume[1:3])


def write_grain_scan(path, tilt, **storage):
    """A noisy cylinder with grains; the densest is small, and between the evenly spaced samples."""
    degrees = np.arange(90) * 2.0
    theta = np.radians(degrees)[:, None, None]
    u, v = np.arange(96) - 47.5, np.arange(160)[:, None] - 79.5
    sine, cosine = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    u, v = u * cosine - v * sine, u * sine + v * cosine + 79.5
    attenuation = np.random.default_rng(1).normal(0, 0.01, (90, 160, 96))
    attenuation += 0.02 * np.sqrt(np.maximum(44**2 - u**2, 0))
    grains = [(row, 10, 4, 0.05) for row in range(19, 90, 10)] + [(119, 36, 2.5, 0.3)]
    for row, x, radius, density in grains:
        squared_chord = radius**2 - (u - x * np.cos(theta)) ** 2 - (v - row) ** 2
        attenuation += 2 * density * np.sqrt(np.maximum(squared_chord, 0))
    counts = (20000 * np.exp(-attenuation)).astype(np.uint16)
    flats = np.full_like(counts[:1], 20000)
    return write_scan(path, counts, degrees, flats, 0 * flats, **storage)


@pytest.mark.parametrize(("dtype", "tilt"), [("uint16", 0), ("uint8", 4)])
def test_the_automatic_range_includes_a_dense_grain(tmp_path, dtype, tilt):
    scan = write_grain_scan(tmp_path / "scan.h5", tilt, chunks=(1, 160, 96), compression="gzip")
    keys = {"geometry.tilt": tilt, "input.rows": (116, 123)}
    expected_peak = reconstruct_volume(scan, tmp_path / "float.h5", 47.5, keys).max()
    assert expected_peak > 0.28
    keys["output.dtype"] = dtype
    assert reconstruct_volume(scan, tmp_path / "grain.h5", 47.5, keys).max() < np.iinfo(dtype).max
    keys |= {"input.rows": (0, 5), "device.batch": 2}
    reconstruct_volume(scan, tmp_path / "other.h5", 47.5, keys, ranks=2)
    ranges = [
        read_dataset(tmp_path / name, "/entry/reconstruction/parameters/range")
        for name in ("grain.h5", "other.h5")
    ]
    assert np.array_equal(*ranges)
    assert expected_peak < ranges[0][1] < 1.5 * expected_peak
