"""The filter of `stripes: all` for dense, wide and partial stripes, through the program."""

import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.metrics import compute_relative_error, compute_ring_amplitude
from reference.phantom import Ellipse, make_sample, project_ellipses
from reference.stripes import remove_stripes_by_detection
from support.files import write_scan
from support.program import reconstruct_volume
from support.real_sinograms import ALGOTOM_RING_AMPLITUDES, bin_slice, reconstruct_real_sinogram

COLUMN_COUNT, CENTER = 256, 129.2
ANGLES = np.linspace(0, np.pi, 320, endpoint=False)


def make_sinograms(shapes):
    """A noisy sinogram, and the same with a soft-edged stripe in every column."""
    generator = np.random.default_rng(1006)
    clean = project_ellipses(shapes, ANGLES, COLUMN_COUNT, CENTER)
    clean += generator.normal(0, 0.003, clean.shape)
    offsets = np.convolve(generator.normal(0, 0.02, COLUMN_COUNT), [0.25, 0.5, 0.25], "same")
    return clean.astype(np.float32), (clean + offsets * (0.5 + clean)).astype(np.float32)


def reconstruct_slice(path, sinogram, strength):
    scan = write_scan(path.with_suffix(".h5"), sinogram[:, None], np.degrees(ANGLES))
    keys = {
        "input.signal": "attenuation",
        "preprocess.stripes": "all",
        "preprocess.stripe_strength": strength,
    }
    return reconstruct_volume(scan, path.with_suffix(".out.h5"), CENTER, keys)[0]


def test_stripe_strength_scales_the_filter(tmp_path):
    clean, faulty = make_sinograms(make_sample(115))
    errors = []
    for strength in (0, 0.5, 1):
        image = reconstruct_slice(tmp_path / f"strength{round(100 * strength)}", faulty, strength)
        expected = remove_stripes_by_detection(faulty, ANGLES, CENTER, strength=strength)
        assert compute_relative_error(image, compute_fbp(expected, ANGLES, CENTER)) < 1e-3
        errors.append(compute_relative_error(image, compute_fbp(clean, ANGLES, CENTER)))
    assert errors[0] > errors[1] > errors[2]


def test_a_clean_sinogram_keeps_its_bits(tmp_path):
    clean, _ = make_sinograms(make_sample(115))
    assert np.array_equal(
        reconstruct_slice(tmp_path / "disabled", clean, 0),
        reconstruct_slice(tmp_path / "enabled", clean, 1),
    )


def test_a_tube_among_dense_stripes_keeps_its_wall(tmp_path):
    tube = [Ellipse(0.03, 0, 0, 100, 100), Ellipse(-0.03, 0, 0, 98, 98)]
    clean, faulty = make_sinograms([*tube, *make_sample(80)])
    radii = np.hypot(*(np.indices((COLUMN_COUNT, COLUMN_COUNT)) - (COLUMN_COUNT - 1) / 2))
    is_wall = np.abs(radii - 99) < 0.5
    assert reconstruct_slice(tmp_path / "tube", faulty, 1)[is_wall].mean() == pytest.approx(
        compute_fbp(clean, ANGLES, CENTER)[is_wall].mean(), rel=0.05
    )


def test_a_cluster_of_stuck_columns_is_interpolated(tmp_path):
    clean, _ = make_sinograms(make_sample(115))
    faulty = clean.copy()
    faulty[:, 70:77] = 0
    expected = compute_fbp(clean, ANGLES, CENTER)
    before = compute_relative_error(compute_fbp(faulty, ANGLES, CENTER), expected)
    after = compute_relative_error(reconstruct_slice(tmp_path / "stuck", faulty, 1), expected)
    assert after < before / 10


@pytest.mark.parametrize("name", ALGOTOM_RING_AMPLITUDES)
def test_real_rings_are_weaker_than_after_algotom(tmp_path, scans, name):
    image = reconstruct_real_sinogram(scans, name, tmp_path / "all.h5", "all")
    assert compute_ring_amplitude(image) < ALGOTOM_RING_AMPLITUDES[name]


def test_a_real_tube_and_rod_are_preserved(tmp_path, scans):
    after, before = (
        bin_slice(
            reconstruct_real_sinogram(scans, "valid_stripes.tif", tmp_path / f"{method}.h5", method)
        )
        for method in ("all", "none")
    )
    assert compute_relative_error(after, before) < 0.03
