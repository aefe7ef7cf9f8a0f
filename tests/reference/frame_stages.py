"""The stages that work on projections, in plain float64. Frames are (frame, row, column)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.stripes import Array


def remove_outliers(frames: Array) -> Array:
    padded = np.pad(frames, ((0, 0), (2, 2), (6, 6)), mode="reflect")
    neighborhood = sliding_window_view(padded, (5, 13), axis=(1, 2)).copy()
    # Reflection would repeat the pixel's own row here.
    neighborhood[:, 1, :, 0], neighborhood[:, -2, :, 4] = (
        neighborhood[:, 1, :, 1],
        neighborhood[:, -2, :, 3],
    )
    on_ring = np.pad(np.zeros((3, 3), bool), 1, constant_values=True)
    ring = np.sort(neighborhood[..., 4:9][..., on_ring])[..., :-1]
    rise = frames - ring[..., -1]
    excess = rise - (ring[..., -1] - ring.mean(-1))
    noise = np.median(np.abs(np.diff(neighborhood[..., 1:4, :], 2)), (-2, -1))
    median = np.median(neighborhood[..., 1:4, 5:8], (-2, -1))
    is_outlier = (
        (excess > 0.02 * ring[..., -1]) & (excess > 2 * noise) & (frames - median > rise / 2)
    )
    return np.where(is_outlier, median, frames)


def average_without_outliers(frames: Array) -> Array:
    """The mean of several darks or flats, whose values are in counts."""
    candidate_count = min(len(frames) - 1, 3)
    ordered = np.sort(frames.astype(np.float64), 0)
    excess = ordered - ordered[:-candidate_count].mean(0)
    is_outlier = excess > 4
    is_outlier[:-candidate_count] = False
    for x in range(frames.shape[2]):
        local_excess = excess[-1, :, max(x - 8, 0) : x + 9]
        is_outlier[..., x] &= (excess[..., x, None] > 4 * local_excess).mean(-1) > 0.5
    return np.asarray(np.average(ordered, 0, ~is_outlier))


def bin_frames(frames: Array, binning: int) -> Array:
    frame_count, row_count, column_count = (
        len(frames),
        frames.shape[1] // binning,
        frames.shape[2] // binning,
    )
    cropped = frames[:, : row_count * binning, : column_count * binning]
    return np.asarray(
        cropped.reshape(frame_count, row_count, binning, column_count, binning).mean((2, 4))
    )


def correct_tilt(frames: Array, column: float, row: float, tilt: float) -> Array:
    """Rotates by `tilt` degrees about (`column`, `row`), with six-point interpolation."""
    row_count, column_count = frames.shape[1:]
    y, x = np.ogrid[:row_count, :column_count]
    cosine, sine = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    left, x_fraction = np.divmod(column + (x - column) * cosine + (y - row) * sine, 1)
    top, y_fraction = np.divmod(row + (y - row) * cosine - (x - column) * sine, 1)
    taps = np.arange(-2, 4)
    weights = {tap: np.poly1d(np.polyfit(taps, 1.0 * (taps == tap), 5)) for tap in taps}
    total = np.zeros(frames.shape)
    for j in taps:
        for i in taps:
            ys, xs = (top + j).clip(0, row_count - 1), (left + i).clip(0, column_count - 1)
            total += (
                weights[j](y_fraction)
                * weights[i](x_fraction)
                * frames[:, np.intp(ys), np.intp(xs)]
            )
    return total


def compute_wavelength(energy: float) -> float:
    """In micrometres, for `energy` in keV."""
    return 1.239841984e-3 / energy


def apply_paganin(
    frames: Array, pixel: float, energy: float, distance: float, ratio: float
) -> Array:
    """Filters whole edge-padded frames: `pixel` in um, `energy` in keV, `distance` in mm.

    `ratio` is delta/beta.
    """
    area = np.pi * compute_wavelength(energy) * distance * 1e3 * ratio
    pad = 16 + int(12 * np.sqrt(area) / (2 * np.pi * pixel))
    padded = np.pad(frames, ((0, 0), (pad, pad), (pad, pad)), mode="edge")
    shape = padded.shape[1:]
    squared_frequencies = (
        np.fft.fftfreq(shape[0], pixel)[:, None] ** 2 + np.fft.rfftfreq(shape[1], pixel) ** 2
    )
    filtered = np.fft.irfft2(np.fft.rfft2(padded) / (1 + area * squared_frequencies), shape)
    return np.asarray(filtered[:, pad:-pad, pad:-pad])


def propagate_fresnel(
    attenuation: Array, pixel: float, energy: float, distance: float, ratio: float, blur: float = 0
) -> Array:
    """The Fresnel pattern of one material, after a Gaussian blur of `blur` pixels."""
    pad = 32
    padded = np.pad(attenuation, ((0, 0), (pad, pad), (pad, pad)), mode="edge")
    squared_frequencies = (
        np.fft.fftfreq(padded.shape[1])[:, None] ** 2 + np.fft.fftfreq(padded.shape[2]) ** 2
    )
    gaussian = np.exp(-2 * (np.pi * blur) ** 2 * squared_frequencies)
    propagator = np.exp(
        -1j * np.pi * compute_wavelength(energy) * distance * 1e3 * squared_frequencies / pixel**2
    )
    patterns = []
    for frame in padded:
        exit_wave = np.exp(-np.fft.ifft2(np.fft.fft2(frame) * gaussian).real * (1 + 1j * ratio) / 2)
        patterns.append(np.abs(np.fft.ifft2(np.fft.fft2(exit_wave) * propagator)) ** 2)
    return np.array(patterns)[:, pad:-pad, pad:-pad]
