"""Analytic sinograms of ellipses, by doc/conventions.md.

Angles are in radians and lengths in pixels. A sinogram is (angle, column) and a slice (y, x).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class Ellipse(NamedTuple):
    value: float  # attenuation per pixel, summed where ellipses overlap
    x: float
    y: float
    a: float  # the semi-axes; `a` is rotated from x towards y by `rotation`
    b: float
    rotation: float = 0.0


def make_sample(radius: float) -> list[Ellipse]:
    """An object without symmetry, within `radius` of the axis. Line integrals reach about 1.2."""
    shapes = [
        (0.5, 0.02, -0.03, 0.92, 0.78, 0.3),
        (0.6, 0.35, 0.2, 0.25, 0.12, 1.0),
        (-0.3, -0.35, 0.1, 0.2, 0.32, 0.4),
        (0.9, 0.05, -0.5, 0.1, 0.08, 2.0),
        (0.4, -0.1, 0.55, 0.06, 0.06, 0.0),
    ]
    return [
        Ellipse(value / radius, x * radius, y * radius, a * radius, b * radius, rotation)
        for value, x, y, a, b, rotation in shapes
    ]


def project_ellipses(
    ellipses: Iterable[Ellipse],
    angles: ArrayLike,
    column_count: int,
    center: float,
    shifts: ArrayLike = 0.0,
) -> Array:
    """Exact line integrals through the middle of each column."""
    theta = np.asarray(angles, np.float64)[:, None]
    offsets = np.arange(column_count) - center - np.reshape(shifts, (-1, 1))
    total = np.zeros((len(theta), column_count))
    for value, x, y, a, b, rotation in ellipses:
        squared_half_width = (a * np.cos(theta + rotation)) ** 2 + (
            b * np.sin(theta + rotation)
        ) ** 2
        distance = offsets - (x * np.cos(theta) - y * np.sin(theta))
        total += (
            2
            * value
            * a
            * b
            * np.sqrt(np.maximum(squared_half_width - distance**2, 0))
            / squared_half_width
        )
    return total


def get_coordinates(size: int) -> tuple[Array, Array]:
    """x as a row and y as a column, from the axis."""
    offsets = np.arange(size, dtype=np.float64) - (size - 1) / 2
    return offsets[None, :], offsets[:, None]


def rasterize_ellipses(ellipses: Iterable[Ellipse], size: int) -> Array:
    """The true values at the middle of each pixel."""
    xs, ys = get_coordinates(size)
    total = np.zeros((size, size))
    for value, x, y, a, b, rotation in ellipses:
        along_a = (xs - x) * np.cos(rotation) + (ys - y) * np.sin(rotation)
        along_b = (ys - y) * np.cos(rotation) - (xs - x) * np.sin(rotation)
        total += value * ((along_a / a) ** 2 + (along_b / b) ** 2 <= 1)
    return total


def make_disc_mask(size: int, radius: float) -> NDArray[np.bool_]:
    """The pixels within `radius` of the axis."""
    return np.asarray(np.hypot(*get_coordinates(size)) <= radius)
