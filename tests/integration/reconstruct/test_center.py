"""The automatic centre and tilt, through the program. test_center.c covers their accuracy."""

import re

import numpy as np
import pytest
import tifffile

from reference.phantom import make_sample, project_ellipses
from support.files import read_dataset, write_attenuation, write_scan
from support.program import format_flags, reconstruct_volume, run_tomolith

COLUMN_COUNT, CENTER = 96, 50.3
DEGREES = np.arange(120) * 1.5


def make_attenuation(rows=4, shifts=0.0):
    sinogram = project_ellipses(make_sample(38), np.radians(DEGREES), COLUMN_COUNT, CENTER, shifts)
    return np.repeat(sinogram[:, None], rows, axis=1)


def find_center(scan, keys=None, **options):
    return float(run_tomolith("center", "-i", scan, *format_flags(keys or {}), **options).stdout)


def parse_number(name, text):
    return float(re.findall(name + r": (\S+)", text)[0])


@pytest.fixture
def scan(tmp_path):
    return write_attenuation(tmp_path / "scan.h5", make_attenuation(), DEGREES)


def test_the_default_uses_and_stores_the_printed_center(scan, tmp_path):
    result = run_tomolith("center", "-i", scan)
    center = float(result.stdout)
    assert center == pytest.approx(CENTER, abs=0.25)
    assert 0.5 <= parse_number("confidence", result.stderr) <= 1
    run_tomolith("reconstruct", "-i", scan, "-o", tmp_path / "auto.h5")
    assert read_dataset(tmp_path / "auto.h5", "/entry/reconstruction/parameters/center") == center
    explicit_volume = reconstruct_volume(scan, tmp_path / "given.h5", result.stdout.strip())
    assert np.array_equal(read_dataset(tmp_path / "auto.h5", "/entry/data/data"), explicit_volume)


def test_the_center_is_the_same_for_any_ranks_rows_and_binning(scan):
    keys = {"input.rows": (2, 4), "input.binning": 2, "input.read": "each"}
    assert find_center(scan, keys, ranks=3) == find_center(scan)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i4", ">f8"])
def test_any_type_with_a_structured_beam(tmp_path, dtype):
    beam = np.random.default_rng(1).uniform(5000, 30000, (1, 4, COLUMN_COUNT))
    dark = np.linspace(100, 2000, COLUMN_COUNT) * np.ones_like(beam)
    frames, flats, darks = (
        counts.astype(dtype)
        for counts in (dark + beam * np.exp(-make_attenuation()), dark + beam, dark)
    )
    path = write_scan(tmp_path / "scan.h5", frames, DEGREES, flats, darks, compression="gzip")
    assert find_center(path) == pytest.approx(CENTER, abs=0.25)


@pytest.mark.parametrize("signal", ["transmission", "attenuation"])
def test_corrected_signals_with_nans(tmp_path, signal):
    values = make_attenuation() if signal == "attenuation" else np.exp(-make_attenuation())
    values[:, 1] = values[:, :, 30] = np.nan
    path = write_scan(tmp_path / "scan.h5", values.astype(np.float32), DEGREES)
    assert find_center(path, {"input.signal": signal}) == pytest.approx(CENTER, abs=0.25)


def test_the_search_applies_shifts(tmp_path):
    shifts = np.random.default_rng(2).uniform(0, 5, len(DEGREES))
    np.savetxt(tmp_path / "shifts.txt", shifts)
    path = write_attenuation(tmp_path / "scan.h5", make_attenuation(shifts=shifts), DEGREES)
    actual = find_center(path, {"geometry.shifts": tmp_path / "shifts.txt"})
    assert actual == pytest.approx(CENTER, abs=0.25)


def test_an_empty_scan_is_refused_and_nothing_written(tmp_path):
    noise = np.random.default_rng(3).normal(0, 0.01, (len(DEGREES), 4, COLUMN_COUNT))
    path = write_attenuation(tmp_path / "scan.h5", noise, DEGREES)
    message = run_tomolith(
        "reconstruct", "-i", path, "-o", tmp_path / "out.h5", status=2, ranks=2
    ).stderr
    assert "tomolith sweep" in message
    assert "-c" in message
    assert list(tmp_path.iterdir()) == [path]


def test_the_tilt_is_estimated_or_reported(tmp_path):
    path = tmp_path / "scan.h5"
    shape = {"size": 128, "rows": 128, "angles": 120, "center": 66.4, "tilt": 1.2}
    run_tomolith("phantom", "-o", path, *format_flags(shape))
    result = run_tomolith("center", "-i", path)
    assert float(result.stdout) == pytest.approx(66.4, abs=0.25)
    assert parse_number("tilt", result.stderr) == pytest.approx(1.2, abs=0.15)
    untilted = run_tomolith("center", "-i", path, "--geometry.tilt", 0)
    assert "--geometry.tilt auto" in untilted.stderr


def test_tooth(scans):
    assert find_center(scans / "tooth.h5") == pytest.approx(296, abs=0.75)


def test_neutron_sinogram(scans, tmp_path):
    counts = tifffile.imread(scans / "sinogram_360_neutron_image.tif")[:, None]
    beam = np.full_like(counts[:1], counts[..., :30].mean())
    path = write_scan(tmp_path / "scan.h5", counts, np.linspace(0, 360, len(counts)), beam)
    assert find_center(path, {"input.darks": "none"}) == pytest.approx(244.85, abs=0.5)


@pytest.mark.parametrize("tilt", [-4, -2, 1, 2, 2.5])
def test_every_clear_tilt_is_applied_by_default(tmp_path, tilt):
    scan = tmp_path / "scan.h5"
    run_tomolith("phantom", "-o", scan, "--size", 128, "--tilt", tilt)
    stderr = run_tomolith("center", "-i", scan).stderr
    assert float(stderr.split("tilt: ")[1].split()[0]) == pytest.approx(tilt, abs=0.05)
