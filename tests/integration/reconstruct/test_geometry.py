"""Shifts, field of view, region, mask and units, for both methods."""

import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.metrics import compute_relative_error
from reference.phantom import Ellipse, make_disc_mask, make_sample, rasterize_ellipses
from support.files import read_dataset, write_ellipse_scan
from support.program import reconstruct_volume, run_tomolith

METHODS = ["direct", "fourier"]
HALF_TURN = np.arange(180.0)
FULL_TURN = np.arange(0, 360, 0.75)


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_detector(tmp_path, method):
    degrees = np.arange(0, 180, 20.0)
    scan, sinogram = write_ellipse_scan(tmp_path, [Ellipse(0.1, 0, 0, 9, 9)], degrees, 5, 2.0)
    actual = reconstruct_volume(scan, tmp_path / "out.h5", 2, {"reconstruction.method": method})
    assert compute_relative_error(actual[0], compute_fbp(sinogram, np.radians(degrees), 2.0)) < 0.02


@pytest.mark.parametrize(("method", "tolerance"), [("direct", 1e-3), ("fourier", 0.02)])
def test_shifts(tmp_path, method, tolerance):
    shifts = np.random.default_rng(1).uniform(-6, 4, len(HALF_TURN))
    scan, sinogram = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN, 120, 60.4, shifts)
    lines = "".join(f"{shift:.9f}\r\n" for shift in shifts)
    (tmp_path / "shifts.txt").write_bytes(f"\ufeff# columns\r\n{lines}\r\n".encode())
    keys = {"geometry.shifts": tmp_path / "shifts.txt", "reconstruction.method": method}
    expected = compute_fbp(sinogram, np.radians(HALF_TURN), 60.4, shifts=shifts)
    actual = reconstruct_volume(scan, tmp_path / "out.h5", 60.4, keys)
    assert compute_relative_error(actual[0], expected) < tolerance


def test_invalid_or_modified_shifts_are_refused(tmp_path):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN, 120, 60)
    shifts, output = tmp_path / "shifts.txt", tmp_path / "out.h5"
    job = ["reconstruct", "-i", scan, "-c", 60, "-o", output, "--geometry.shifts", shifts]
    shifts.write_text("0\n" * 179)
    assert "179 offsets, but the scan has 180" in run_tomolith(*job, status=2).stderr
    shifts.write_text("0\n0.5.1\n0\n0\n0\n")
    assert "shifts.txt:2" in run_tomolith(*job, status=2).stderr
    shifts.write_text("0\n" * 180)
    run_tomolith(*job)
    shifts.write_text("1\n" * 180)
    assert "output.overwrite" in run_tomolith(*job, status=2).stderr


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("center", [7.3, 55.6])
def test_extended_field_matches_a_wide_detector(tmp_path, method, center):
    sample, keys = make_sample(54), {"reconstruction.method": method}
    expected, inside = rasterize_ellipses(sample, 128), make_disc_mask(128, 54)
    slices = []
    for columns, axis in [(64, center), (128, 63 + center % 1)]:
        scan, _ = write_ellipse_scan(tmp_path, sample, FULL_TURN, columns, axis)
        slices.append(reconstruct_volume(scan, tmp_path / f"{columns}.h5", axis, keys)[0])
    extended, wide = (compute_relative_error(actual[inside], expected[inside]) for actual in slices)
    assert extended < 1.3 * wide
    assert slices[0][inside].sum() == pytest.approx(expected[inside].sum(), rel=0.01)
    middle = make_disc_mask(128, 9)
    assert compute_relative_error(slices[0][middle], slices[1][middle]) < 0.02


def test_field_of_view_is_chosen_by_angle_range_and_axis(tmp_path):
    def run_dry(degrees, center, *extra_flags, status=0):
        scan, _ = write_ellipse_scan(tmp_path, make_sample(20), degrees, 64, center)
        result = run_tomolith(
            "reconstruct", "-i", scan, "-c", center, "--dry-run", *extra_flags, status=status
        )
        return result.stdout + result.stderr

    assert "shape: [1, 64, 64]" in run_dry(FULL_TURN, 37.5)
    assert "shape: [1, 128, 128]" in run_dry(FULL_TURN, 38.5)
    assert "shape: [1, 64, 64]" in run_dry(HALF_TURN, 50)
    assert "shape: [1, 128, 128]" in run_dry(FULL_TURN[FULL_TURN < 345], 50)
    assert "shape: [1, 64, 64]" in run_dry(FULL_TURN[FULL_TURN < 300], 40)
    assert "missing_angles" in run_dry(FULL_TURN[FULL_TURN < 300], 50, status=2)
    assert "shape: [1, 64, 64]" in run_dry(FULL_TURN, 50, "--geometry.field_of_view", "normal")
    assert "full turn" in run_dry(HALF_TURN, 50, "--geometry.field_of_view", "extended", status=2)


@pytest.mark.parametrize("method", METHODS)
def test_region_and_mask_crop_the_same_slice(tmp_path, method):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN, 121, 60.4, rows=2)
    keys = {"reconstruction.method": method}
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", 60.4, keys)
    keys |= {"reconstruction.region": (70, 121, 3, 60), "reconstruction.mask": "circle"}
    expected = (full_volume * make_disc_mask(121, 60.5))[:, 3:60, 70:121]
    assert (
        compute_relative_error(reconstruct_volume(scan, tmp_path / "part.h5", 60.4, keys), expected)
        < 1e-3
    )
    arguments = ["-i", scan, "-c", 60, "--reconstruction.region", "0,122,0,9", "--dry-run"]
    result = run_tomolith("reconstruct", *arguments, status=2)
    assert "reconstruction.region" in result.stderr


def test_values_are_per_centimetre_with_a_pixel_size(tmp_path):
    scan, _ = write_ellipse_scan(tmp_path, make_sample(50), HALF_TURN, 120, 60.4)
    unscaled = reconstruct_volume(scan, tmp_path / "plain.h5", 60.4)
    scaled = reconstruct_volume(scan, tmp_path / "scaled.h5", 60.4, {"geometry.pixel_size": 2.5})
    assert compute_relative_error(scaled, unscaled * 4000) < 1e-6
    assert read_dataset(tmp_path / "scaled.h5", "/entry/reconstruction/parameters/center") == 60.4
