"""Correction, outliers, binning, tilt and phase retrieval, through the program."""

import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.frame_stages import (
    apply_paganin,
    average_without_outliers,
    bin_frames,
    correct_tilt,
    propagate_fresnel,
    remove_outliers,
)
from reference.gamma_spots import replace_spots
from reference.metrics import compute_relative_error
from reference.phantom import make_disc_mask
from support.files import write_attenuation, write_scan
from support.program import make_phase_keys, reconstruct_volume

COLUMN_COUNT, CENTER = 64, 30.3
DEGREES = np.linspace(0, 180, 48, endpoint=False)
ANGLES = np.radians(DEGREES)
# Attenuation per pixel, x, y, height above the middle row, and radius
SPHERES = [(0.02, 1, -2, 0, 22), (0.03, 9, 4, 6, 7), (-0.015, -8, 3, -5, 8), (0.05, 2, -12, 1, 4)]


def project_spheres(rows, tilt=0.0, is_smooth=False):
    """Line integrals, with the axis at center + (row - middle) tan(tilt)."""
    y_offset, x_offset = np.ogrid[:rows, :COLUMN_COUNT]
    y_offset, x_offset, tilt_radians = (
        y_offset - (rows - 1) / 2,
        x_offset - CENTER,
        np.radians(tilt),
    )
    u = x_offset * np.cos(tilt_radians) - y_offset * np.sin(tilt_radians)
    v = x_offset * np.sin(tilt_radians) + y_offset * np.cos(tilt_radians)
    total = np.zeros((len(ANGLES), rows, COLUMN_COUNT))
    for value, x, y, z, radius in SPHERES:
        position = (x * np.cos(ANGLES) - y * np.sin(ANGLES))[:, None, None]
        squared = ((u - position) ** 2 + (v - z) ** 2) / radius**2
        chord = np.exp(-3 * squared) if is_smooth else np.sqrt((1 - squared).clip(0))
        total += 2 * value * radius * chord
    return total


def compute_reference_volume(attenuation, center=CENTER):
    return np.array([compute_fbp(row, ANGLES, center) for row in attenuation.swapaxes(0, 1)])


PER_CENTIMETRE = 1e4  # for pixels of a micrometre


@pytest.mark.parametrize("signal", ["transmission", "attenuation"])
def test_corrected_signals_need_no_flats(tmp_path, signal):
    attenuation = project_spheres(3) - 0.1
    frames = np.exp(-attenuation) if signal == "transmission" else attenuation
    scan = write_scan(tmp_path / "scan.h5", frames, DEGREES)
    volume = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {"input.signal": signal})
    assert compute_relative_error(volume, compute_reference_volume(attenuation)) < 1e-3


@pytest.mark.parametrize("binning", [2, 3])
def test_binning_averages_transmission_and_keeps_the_scale(tmp_path, binning):
    attenuation = project_spheres(7)
    scan = write_attenuation(tmp_path / "scan.h5", attenuation, DEGREES)
    volume = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, {"input.binning": binning})
    coarse = -np.log(bin_frames(np.exp(-attenuation), binning))
    expected = compute_reference_volume(coarse, (CENTER + 0.5) / binning - 0.5) / binning
    assert compute_relative_error(volume, expected) < 1e-3


@pytest.mark.parametrize(("tilt", "binning"), [(3, 1), (-2, 2)])
def test_tilt_correction_makes_the_axis_vertical(tmp_path, tilt, binning):
    rows = 41
    tilted, untilted = (
        bin_frames(np.exp(-project_spheres(rows, t, True)), binning) for t in (tilt, 0)
    )
    scan = write_attenuation(tmp_path / "scan.h5", project_spheres(rows, tilt, True), DEGREES)
    keys = {"geometry.tilt": tilt, "input.binning": binning}
    volume = binning * reconstruct_volume(scan, tmp_path / "out.h5", CENTER, keys)
    center, middle = (CENTER + 0.5) / binning - 0.5, rows / 2 / binning - 0.5
    rotated = correct_tilt(tilted, center, middle, tilt)
    assert compute_relative_error(volume, compute_reference_volume(-np.log(rotated), center)) < 1e-3
    expected, uncorrected = (
        compute_reference_volume(-np.log(untilted), center),
        compute_reference_volume(-np.log(tilted), center),
    )
    assert (
        compute_relative_error(volume, expected) < compute_relative_error(uncorrected, expected) / 5
    )


@pytest.mark.parametrize(("ratio", "rows"), [(2, 40), (100, 70), (1000, 5)])
def test_paganin_equals_filtering_whole_projections(tmp_path, ratio, rows):
    noise = np.random.default_rng(ratio).normal(0, 0.03, (len(ANGLES), rows, COLUMN_COUNT))
    attenuation = 2 * project_spheres(rows) + noise
    scan = write_attenuation(tmp_path / "scan.h5", attenuation, DEGREES)
    volume = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, make_phase_keys(ratio))
    expected = compute_reference_volume(
        -np.log(apply_paganin(np.exp(-attenuation), 1, 20, 30, ratio))
    )
    assert compute_relative_error(volume / PER_CENTIMETRE, expected) < 2e-3


def test_paganin_recovers_a_sphere_from_its_fresnel_pattern(tmp_path):
    size, radius, mu, ratio, oversampling = 96, 24, 5e-4, 300, 4
    line = (np.arange(oversampling * size) - (oversampling * size - 1) / 2) / oversampling
    depth = 2 * np.sqrt((radius**2 - line**2 - line[:, None] ** 2).clip(0))
    pattern = bin_frames(
        propagate_fresnel(mu * depth[None], 1 / oversampling, 20, 30, ratio), oversampling
    )
    scan = write_attenuation(tmp_path / "scan.h5", -np.log(pattern).repeat(48, 0), DEGREES)
    keys = {**make_phase_keys(ratio), "input.rows": (48, 49)}
    image = reconstruct_volume(scan, tmp_path / "out.h5", 47.5, keys)[0] / PER_CENTIMETRE
    assert np.ptp(pattern) > 10 * mu * 2 * radius, "the fringes should far exceed the absorption"
    assert np.abs(image[make_disc_mask(size, 0.7 * radius)] / mu - 1).max() < 0.03


def test_attenuation_passes_through_binning_tilt_and_phase(tmp_path):
    attenuation = project_spheres(24, 2)
    scan = write_scan(tmp_path / "scan.h5", attenuation, DEGREES)
    keys = {"input.signal": "attenuation", "input.binning": 2, "geometry.tilt": 2}
    volume = reconstruct_volume(scan, tmp_path / "out.h5", CENTER, keys | make_phase_keys(50))
    center = (CENTER + 0.5) / 2 - 0.5
    rotated = correct_tilt(bin_frames(attenuation, 2), center, 5.5, 2)
    expected = (
        compute_reference_volume(-np.log(apply_paganin(np.exp(-rotated), 2, 20, 30, 50)), center)
        / 2
    )
    assert compute_relative_error(volume / PER_CENTIMETRE, expected) < 2e-3


def simulate_exposures(seed, rows, reference_count, attenuation=None):
    """Projections, flats and darks of a noisy detector with hot pixels; then with zingers too."""
    generator = np.random.default_rng(seed)
    gain = generator.normal(1, 0.02, (rows, COLUMN_COUNT))
    if reference_count > 1:  # with one flat, a hot pixel is indistinguishable from a zinger
        gain += 0.3 * (generator.random(gain.shape) < 0.01)
    beam = np.full((reference_count, rows, COLUMN_COUNT), 20000)
    intensity = 20000 * np.exp(-(project_spheres(rows) if attenuation is None else attenuation))
    clean = [
        generator.poisson(gain * x + 100).astype(np.uint16) for x in (intensity, beam, 0 * beam)
    ]
    with_zingers = []
    for frames in clean:
        zingers = (generator.random(frames.shape) < 0.003) * generator.uniform(
            4000, 35000, frames.shape
        )
        zingers[..., 1:] += (
            0.5 * zingers[..., :-1] * (generator.random(frames.shape) < 0.3)[..., 1:]
        )
        with_zingers.append((frames + zingers).clip(0, 65535).astype(np.uint16))
    return clean, with_zingers


def reconstruct_stacks(path, stacks, **keys):
    scan = write_scan(path.with_suffix(".h5"), stacks[0], DEGREES, *stacks[1:])
    return reconstruct_volume(scan, path.with_suffix(".out.h5"), CENTER, keys)


MEDIAN = {"preprocess.outliers": "median"}


@pytest.mark.parametrize(("rows", "reference_count"), [(16, 10), (16, 2), (16, 1), (1, 5)])
def test_outlier_removal_reduces_streaks(tmp_path, rows, reference_count):
    clean, with_zingers = simulate_exposures(rows + reference_count, rows, reference_count)
    expected = reconstruct_stacks(tmp_path / "clean", clean)
    before = compute_relative_error(reconstruct_stacks(tmp_path / "before", with_zingers), expected)
    assert (
        compute_relative_error(
            reconstruct_stacks(tmp_path / "after", with_zingers, **MEDIAN), expected
        )
        < before / 5
    )


def test_outliers_agree_with_the_reference(tmp_path):
    _, (frames, flats, darks) = simulate_exposures(1, 12, 6)
    flat, dark = average_without_outliers(flats), average_without_outliers(darks)
    corrected = (frames - dark) / (flat - dark)
    filtered = replace_spots(corrected, remove_outliers(corrected), ANGLES)
    expected = compute_reference_volume(-np.log(filtered))
    volume = reconstruct_stacks(tmp_path / "scan", (frames, flats, darks), **MEDIAN)
    assert compute_relative_error(volume, expected) < 1e-3


def test_outlier_removal_preserves_fringes_and_hot_pixels(tmp_path):
    y_offset, x_offset = np.ogrid[:24, :COLUMN_COUNT]
    fringes = np.exp(-2 * (np.hypot(y_offset - 10, x_offset - 30) - 18) ** 2) + (x_offset == 7)
    clean, _ = simulate_exposures(2, 24, 10, project_spheres(24) - 0.3 * fringes)
    unfiltered = reconstruct_stacks(tmp_path / "plain", clean)
    assert (
        compute_relative_error(reconstruct_stacks(tmp_path / "median", clean, **MEDIAN), unfiltered)
        < 2e-3
    )


def test_bits_are_independent_of_batches_ranks_and_rows(tmp_path):
    _, stacks = simulate_exposures(3, 60, 3)
    scan = write_scan(tmp_path / "scan.h5", stacks[0], DEGREES, *stacks[1:])
    keys = {**MEDIAN, **make_phase_keys(20), "preprocess.stripes": "all", "geometry.tilt": 1}
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", CENTER, keys)
    multi_rank = reconstruct_volume(
        scan, tmp_path / "shared.h5", CENTER, keys | {"device.batch": 7}, ranks=3
    )
    selected_rows = reconstruct_volume(
        scan, tmp_path / "few.h5", CENTER, keys | {"input.rows": (29, 32)}
    )
    assert np.array_equal(multi_rank, full_volume)
    assert np.array_equal(selected_rows, full_volume[29:32])
