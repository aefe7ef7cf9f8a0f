"""Removal of gamma spots by `outliers: median`, through the program."""

import numpy as np
import pytest

from reference.fbp import compute_fbp
from reference.frame_stages import remove_outliers
from reference.gamma_spots import replace_spots
from reference.metrics import compute_relative_error
from support.files import write_scan
from support.program import reconstruct_volume

ROW_COUNT, COLUMN_COUNT, CENTER = 20, 64, 31.5
DEGREES = np.arange(90) * 2.0
ANGLES = np.radians(DEGREES)
MEDIAN = {"preprocess.outliers": "median"}


def make_transmission(pore_contrast=0.0):
    """A noisy, smooth sample with three features of 4 x 4 pixels that rotate with it."""
    profile = np.exp(-0.6 * np.exp(-(((np.arange(COLUMN_COUNT) - CENTER) / 18) ** 2)))
    frames = np.tile(profile, (len(ANGLES), ROW_COUNT, 1))
    for radius, row in [(4, 1), (15, 8), (26, 15)]:
        for frame, angle in zip(frames, ANGLES, strict=True):
            column = round(CENTER + radius * np.cos(angle + row)) - 2
            frame[row : row + 4, column : column + 4] *= 1 + pore_contrast
    return frames * np.random.default_rng(0).normal(1, 0.005, frames.shape)


def add_spots(frames, size):
    generator, result = np.random.default_rng(size), frames.copy()
    for frame in result:
        row, column = generator.integers(0, np.array(frame.shape) - size + 1)
        frame[row : row + size, column : column + size] += generator.uniform(0.5, 2, (size, size))
    return result


def reconstruct_frames(path, frames, keys, signal="transmission", **options):
    values = frames if signal == "transmission" else -np.log(frames)
    scan = write_scan(path.with_suffix(".h5"), values.astype(np.float32), DEGREES)
    keys = {"input.signal": signal, **keys}
    return reconstruct_volume(scan, path.with_suffix(".out.h5"), CENTER, keys, **options)


@pytest.mark.parametrize(
    ("size", "signal"), [(3, "transmission"), (5, "transmission"), (4, "attenuation")]
)
def test_spots_are_removed(tmp_path, size, signal):
    clean = make_transmission()
    frames = clean.copy()
    # Spots that are close together in three consecutive projections count as a feature.
    frames[1::2] = add_spots(clean[1::2], size)
    expected = reconstruct_frames(tmp_path / "clean", clean, {})
    before = reconstruct_frames(tmp_path / "before", frames, {})
    after = reconstruct_frames(tmp_path / "after", frames, MEDIAN, signal)
    assert compute_relative_error(after, expected) < compute_relative_error(before, expected) / 20


def test_features_that_persist_are_not_spots(tmp_path):
    frames = make_transmission(pore_contrast=0.2)
    expected = reconstruct_frames(tmp_path / "zingers", remove_outliers(frames), {})
    actual = reconstruct_frames(tmp_path / "median", frames, MEDIAN)
    assert compute_relative_error(actual, expected) < 1e-3


def test_spots_agree_with_the_reference_for_any_slab(tmp_path):
    frames = add_spots(make_transmission(pore_contrast=0.2), 5)
    attenuation = -np.log(replace_spots(frames, remove_outliers(frames), ANGLES))
    expected = np.array([compute_fbp(row, ANGLES, CENTER) for row in attenuation.swapaxes(0, 1)])
    actual = reconstruct_frames(tmp_path / "all", frames, MEDIAN)
    assert compute_relative_error(actual, expected) < 1e-3
    keys = MEDIAN | {"input.rows": (7, 12), "device.batch": 2}
    assert np.array_equal(
        reconstruct_frames(tmp_path / "rows", frames, keys, ranks=2), actual[7:12]
    )
