"""Validates the float64 reference."""

import numpy as np
import pytest
from skimage.transform import iradon

from reference.fbp import compute_angle_weights, compute_fbp
from reference.metrics import compute_relative_error
from reference.phantom import (
    get_coordinates,
    make_disc_mask,
    make_sample,
    project_ellipses,
    rasterize_ellipses,
)


@pytest.mark.parametrize(
    "columns, center, rotation", [(256, 127.5, np.pi), (251, 131.3, -2 * np.pi)]
)
def test_recovers_the_analytic_phantom(columns, center, rotation):
    ellipses = make_sample(110)
    angles = 0.3 + np.linspace(0, rotation, 401)
    actual = compute_fbp(project_ellipses(ellipses, angles, columns, center), angles, center)
    expected = rasterize_ellipses(ellipses, columns)
    mask = make_disc_mask(columns, 115)
    assert np.median(abs(actual - expected)[mask]) < 0.005 * expected.max()  # streaks from sampling
    assert compute_relative_error(actual[mask], expected[mask]) < 0.08  # nearly all at the edges
    assert actual[mask].sum() == pytest.approx(expected.sum(), rel=2e-3)
    for coordinate in get_coordinates(columns):
        centroid = (actual * coordinate)[mask].sum() / actual[mask].sum()
        assert centroid == pytest.approx((expected * coordinate).sum() / expected.sum(), abs=0.05)


@pytest.mark.parametrize("window", ["ramp", "shepp-logan", "cosine", "hamming", "hann"])
def test_agrees_with_scikit_image(window):
    degrees = np.arange(180.0)
    sinogram = project_ellipses(make_sample(55), np.radians(degrees), 127, 63)
    actual = compute_fbp(sinogram, np.radians(degrees), 63, window=window)
    expected = iradon(sinogram.T, degrees, filter_name=window)
    mask = make_disc_mask(127, 62)
    # scikit-image samples the windows at other frequencies.
    assert compute_relative_error(actual[mask], expected[mask]) < (
        1e-9 if window == "ramp" else 1e-3
    )


def test_weights_follow_the_spacing():
    weights = compute_angle_weights(np.radians([0, 10, 40, 180, -60]))
    assert np.degrees(weights) == pytest.approx([17.5, 20, 55, 17.5, 70])


def test_shifts_move_the_axis():
    angles = np.linspace(0, np.pi, 90, endpoint=False)
    shifts = np.random.default_rng(1).integers(-4, 5, len(angles))
    unshifted, shifted = (
        compute_fbp(project_ellipses(make_sample(20), angles, 64, 31, s), angles, 31, shifts=s)
        for s in (0, shifts)
    )
    assert compute_relative_error(shifted, unshifted) < 1e-3
