"""The metrics of the accuracy tests."""

import numpy as np
from numpy.typing import ArrayLike


def compute_relative_error(actual: ArrayLike, expected: ArrayLike) -> float:
    """In the L2 norm."""
    actual_values, expected_values = (
        np.asarray(actual, np.float64),
        np.asarray(expected, np.float64),
    )
    assert actual_values.shape == expected_values.shape
    return float(np.linalg.norm(actual_values - expected_values) / np.linalg.norm(expected_values))


def compute_ring_amplitude(image: ArrayLike, max_radius: int = 1100) -> float:
    """The RMS of a half-turn slice's half-circle means, minus their median over 61 radii."""
    pixels = np.asarray(image)
    radii, azimuths = np.arange(3, max_radius)[:, None], np.arange(1200) * np.pi / 600
    y, x = ((len(pixels) - 1) / 2 + radii * axis for axis in (np.sin(azimuths), np.cos(azimuths)))
    samples = np.zeros_like(y)
    for row in (y.astype(int), y.astype(int) + 1):
        for column in (x.astype(int), x.astype(int) + 1):
            samples += pixels[row, column] * (1 - abs(y - row)) * (1 - abs(x - column))
    means = samples.reshape(len(radii), 2, -1).mean(2)
    padded = np.pad(means, ((30, 30), (0, 0)), "symmetric")
    trend = np.median(np.lib.stride_tricks.sliding_window_view(padded, 61, 0), -1)
    return float((means - trend).std())
