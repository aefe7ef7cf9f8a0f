"""Filtered back-projection in plain float64, by doc/conventions.md.

Angles are in radians and lengths in pixels. A sinogram is (angle, column) and a slice (y, x).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from reference.phantom import Array, get_coordinates

# Functions of the frequency as a fraction of the cutoff
WINDOWS: dict[str, Callable[[Array], Array]] = {
    "ramp": np.ones_like,
    "shepp-logan": lambda r: np.sinc(r / 2),
    "cosine": lambda r: np.cos(np.pi * r / 2),
    "hamming": lambda r: 0.54 + 0.46 * np.cos(np.pi * r),
    "hann": lambda r: 0.5 + 0.5 * np.cos(np.pi * r),
    "parzen": lambda r: np.where(r <= 0.5, 1 - 6 * r**2 * (1 - r), 2 * (1 - r) ** 3),
}
POSITIONS_PER_PIXEL = {"linear": None, "oversampled": 4, "nearest": 1}
TIE_BREAK = 2.0**-14
ANGLE_TOLERANCE = 1e-6


def compute_angle_weights(angles: ArrayLike) -> Array:
    """Half the gaps to both neighbours, modulo pi. Equal angles split their weight."""
    folded = np.mod(np.asarray(angles, np.float64) + ANGLE_TOLERANCE, np.pi)
    order = np.argsort(folded)
    starts_group = np.diff(folded[order], prepend=-np.inf) > ANGLE_TOLERANCE
    group = np.cumsum(starts_group) - 1
    directions = folded[order][starts_group]
    gaps = np.diff(directions, append=directions[0] + np.pi)
    weights = np.empty_like(folded)
    weights[order] = ((gaps + np.roll(gaps, 1)) / 2 / np.bincount(group))[group]
    return weights


def get_padded_length(size: int) -> int:
    return 1 << (2 * size - 1).bit_length()


def compute_filter_response(length: int, window: str = "ramp", cutoff: float = 1.0) -> Array:
    """At the frequencies of a real transform of `length` points."""
    n = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(n % 2 == 1, -1 / (np.pi * np.maximum(n, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    r = np.arange(length // 2 + 1, dtype=np.float64) / (cutoff * (length // 2))
    return np.asarray(np.fft.rfft(kernel).real * np.where(r <= 1, WINDOWS[window](r), 0))


def compute_fbp(
    projections: ArrayLike,
    angles: ArrayLike,
    center: float,
    *,
    window: str = "ramp",
    cutoff: float = 1.0,
    interpolation: str = "linear",
    shifts: ArrayLike = 0.0,
    size: int | None = None,
    weights: ArrayLike | None = None,
    region: tuple[int, int, int, int] | None = None,
) -> Array:
    """One slice, of the detector's width or `size`, cropped to `region` = (x0, x1, y0, y1)."""
    rows, theta = np.asarray(projections, np.float64), np.asarray(angles, np.float64)
    column_count = rows.shape[1]
    size = size or column_count
    length = get_padded_length(size)
    left = (length - column_count) // 2
    padded = np.pad(rows, ((0, 0), (left, length - column_count - left)), mode="edge")
    filtered = np.fft.irfft(np.fft.rfft(padded) * compute_filter_response(length, window, cutoff))
    filtered *= np.reshape(compute_angle_weights(theta) if weights is None else weights, (-1, 1))

    x0, x1, y0, y1 = region or (0, size, 0, size)
    xs, ys = get_coordinates(size)
    axes = np.broadcast_to(center + np.asarray(shifts), theta.shape)
    steps = POSITIONS_PER_PIXEL[interpolation]
    total = np.zeros((y1 - y0, x1 - x0))
    for row, angle, axis in zip(filtered, theta, axes, strict=True):
        u = axis + xs[:, x0:x1] * np.cos(angle) - ys[y0:y1] * np.sin(angle)
        if steps:
            u = np.floor((u + TIE_BREAK) * steps + 0.5) / steps
        floor = np.floor(u)
        index, fraction = floor.astype(np.int64) + left, u - floor
        total += (1 - fraction) * row[index % length] + fraction * row[(index + 1) % length]
    return total
