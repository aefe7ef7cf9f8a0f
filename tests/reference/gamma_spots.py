"""Gamma spots of up to 5 x 5 pixels, in plain float64. Frames are (frame, row, column)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.stripes import Array

SPOT_SIZE = 5


def average_sides(frames: Array, axis: int) -> Array:
    """The mean of those of the two pixels at SPOT_SIZE along `axis` that exist, else NaN."""
    padding = [(SPOT_SIZE, SPOT_SIZE) if i == axis else (0, 0) for i in range(3)]
    padded = np.pad(frames, padding, constant_values=np.nan)
    windows = sliding_window_view(padded, 2 * SPOT_SIZE + 1, axis=axis)
    before, after = windows[..., 0], windows[..., -1]
    return np.asarray((np.fmin(before, after) + np.fmax(before, after)) / 2)


def compute_ring_level(frame: Array) -> Array:
    padded = np.pad(frame, SPOT_SIZE, constant_values=-np.inf)
    on_ring = np.pad(np.zeros((2 * SPOT_SIZE - 1,) * 2, bool), 1, constant_values=True)
    ring = np.sort(sliding_window_view(padded, on_ring.shape)[..., on_ring])
    return np.where(np.isfinite(ring[..., 0]), ring[..., -2], ring[..., -1])


def replace_spots(frames: Array, filtered: Array, angles: Array) -> Array:
    """`filtered` is `frames` without the smaller zingers. The transmission must be positive."""
    horizontal, vertical = average_sides(frames, 2), average_sides(frames, 1)
    vertical = np.where(np.isnan(vertical), horizontal, vertical)
    result = filtered.copy()
    for index, frame in enumerate(filtered):
        previous, level = frames[max(index - 1, 0)], compute_ring_level(frames[index])
        height = frame - level
        curvature = np.abs(np.diff(np.pad(previous, ((1, 1), (6, 6)), mode="reflect"), 2))
        is_spot = height > 2 * np.median(sliding_window_view(curvature, (3, 11)), (-2, -1))
        estimates = [horizontal[index], vertical[index]]
        if index == 0:
            is_spot &= height > 0.25 * level
        else:
            earlier = frames[max(index - 2, 0) : index].min(0)
            is_spot &= (height > 0.05 * level) & (frame - earlier > 0.05 * earlier)
            is_persistent, radius = np.ones_like(is_spot), 0
            for i in range(index - 1, max(index - 3, -1), -1):
                radius += int(np.ceil(abs(angles[i + 1] - angles[i]) * frames.shape[2] / 2)) + 2
                peaks = np.pad(frames[i] - horizontal[i], ((1, 1), (radius, radius)), "edge")
                highest_peak = sliding_window_view(peaks, (3, 2 * radius + 1)).max((-2, -1))
                is_persistent &= highest_peak > height / 2
            is_spot &= ~is_persistent
            estimates.append(previous)
        result[index][is_spot] = np.median(estimates, 0)[is_spot]
    return result
