"""Stripe removal in plain float64, as doc/quality.md describes it.

A sinogram is (angle, column). A profile is its mean over one segment of the angles, and edge x
lies between columns x - 1 and x.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

MIN_HEIGHT = 2e-4


def reflect_index(index: Array, size: int) -> Array:
    return np.asarray(np.minimum(np.abs(index), 2 * (size - 1) - np.abs(index)).clip(0))


def gather_neighbors(values: Array, offsets: ArrayLike) -> Array:
    """A new last axis of each column's neighbours, reflected at the detector's ends."""
    size = values.shape[-1]
    return values[..., reflect_index(np.arange(size)[:, None] + np.asarray(offsets), size)]


def make_window(half_width: int) -> Array:
    return np.arange(-half_width, half_width + 1)


def compute_quartile(values: Array, quartile_index: int, axis: int = 0) -> Array:
    return np.asarray(np.sort(values, axis).take(values.shape[axis] * quartile_index // 4, axis))


def compute_median(values: Array) -> Array:
    return compute_quartile(values, 2, -1)


def estimate_background(values: Array, span: int = 1) -> Array:
    return np.asarray(
        compute_median(gather_neighbors(np.abs(values), span * make_window(16))).clip(MIN_HEIGHT)
    )


def gather_mirrored(values: Array, pivot: float, offsets: Array) -> Array:
    """Like `gather_neighbors`, at `pivot` minus each column; zero outside the detector."""
    index = int(np.floor(pivot)) - np.arange(len(values))[:, None] - offsets
    return np.where((index >= 0) & (index < len(values)), values[index % len(values)], 0)


def correlate_mirrored(values: Array, pivot: float, half_width: int, max_shift: int) -> Array:
    """For each shift, the correlation of each column's neighborhood with its mirror image."""
    neighbors = gather_neighbors(values, make_window(half_width))
    mirrored_values = np.array(
        [
            gather_mirrored(values, pivot + shift, make_window(half_width))
            for shift in make_window(max_shift)
        ]
    )
    norms = np.sqrt((neighbors**2).sum(-1) * (mirrored_values**2).sum(-1))
    return np.asarray((neighbors * mirrored_values).sum(-1) / (norms + 1e-12))


def remove_stripes_by_sorting(sinogram: Array, angles: Array) -> Array:
    by_angle = np.argsort(angles, kind="stable")
    order = by_angle[np.argsort(sinogram[by_angle], 0, kind="stable")]
    half_width = 10 if sinogram.shape[1] >= 1024 else 5
    smooth = compute_median(
        gather_neighbors(np.take_along_axis(sinogram, order, 0), make_window(half_width))
    )
    result = np.empty_like(smooth)
    np.put_along_axis(result, order, smooth, 0)
    return result


class Edges:
    """By how much the slope across each edge exceeds its trend, over all segments."""

    def __init__(self, profiles: Array, center: float, min_noise: Array, span: int) -> None:
        slopes = gather_neighbors(profiles, span * make_window(5)) - gather_neighbors(
            profiles, span * (make_window(5) - 1)
        )
        excess = slopes[..., 5] - compute_median(slopes)
        self.center, self.span, self.columns = center, span, np.arange(profiles.shape[1])
        self.excess = compute_quartile(excess, 2)
        self.jump = np.abs(
            compute_quartile(compute_median(slopes[..., 6:]) - compute_median(slopes[..., :5]), 2)
        )
        self.spread = compute_quartile(excess, 3) - compute_quartile(excess, 1)
        self.error = 0.08 * estimate_background(self.spread, span)
        self.noise = np.maximum(estimate_background(self.excess, span), self.error).clip(min_noise)
        self.is_symmetric = correlate_mirrored(self.excess, 2 * center + 1.5, 8, 1).min(0) < -0.7

    def gather_excess(self, steps: Array) -> Array:
        x = self.columns[:, None] + self.span * steps
        right, left = reflect_index(x, len(x)), reflect_index(x - self.span, len(x))
        return np.asarray(np.sign(right - left) * self.excess[np.maximum(left, right)])

    def get_mirrored_peak(self, half_width: int) -> Array:
        mirrored_values = gather_mirrored(self.excess, 2 * self.center + 1, make_window(half_width))
        return np.asarray(np.abs(mirrored_values).max(-1))


class Run(NamedTuple):
    """For each column, the run of `width` columns in which it has this `column_index`."""

    width: int
    column_index: int
    height: Array  # of the column, above the chord between the run's neighbours
    peak: Array
    ends: Array  # the lower of the first and last heights
    misfit: Array  # of the chord with the slopes beside the run


def iterate_runs(slopes: Array, max_width: int) -> Iterator[Run]:
    """`slopes` has a last axis of edges -widest to widest + 1."""
    for width in range(1, max_width + 1):
        for index in range(width):
            first, end = max_width - index, max_width - index + width + 1
            chord = slopes[..., first:end].mean(-1, keepdims=True)
            heights = np.cumsum(slopes[..., first : end - 1] - chord, -1)
            peak, ends = np.abs(heights).max(-1), np.abs(heights[..., [0, -1]]).min(-1)
            misfit = np.abs(slopes[..., [first - 1, end]] - chord).max(-1)
            yield Run(width, index, heights[..., index], peak, ends, misfit)


def find_narrow_offsets(edges: Edges, is_constant: bool = True) -> Array:
    max_width, span, noise = 8 if is_constant else 3, edges.span, edges.noise
    offsets, min_uncertainty = np.zeros_like(noise), np.full_like(noise, np.inf)
    for run in iterate_runs(edges.gather_excess(np.arange(-max_width, max_width + 2)), max_width):
        half_span = (run.width + 1) / 2
        uncertainty = half_span * run.misfit + run.width * noise
        is_detected = (run.peak > 6 * half_span * (run.misfit - 1.5 * noise)) & (
            uncertainty < min_uncertainty
        )
        is_detected &= (run.peak > 4.5 * np.sqrt(run.width) * noise) & (
            np.abs(run.height) > 1.5 * uncertainty
        )
        edge_offsets = span * (np.arange(run.width + 1) - run.column_index)
        if is_constant:
            is_detected &= gather_neighbors(edges.spread, edge_offsets).max(-1) < run.peak / 2
        tolerance = 2 * np.maximum(noise.clip(None, 2e-3), edges.error)
        is_exact = (run.width <= 2) & (
            gather_neighbors(edges.jump, edge_offsets[[0, -1]]).max(-1) < run.peak / 5 + tolerance
        )
        is_sharp = (
            (span == 1)
            & (half_span * run.misfit < run.peak / 8 + tolerance)
            & (run.ends > run.peak / 5)
        )
        is_sharp &= is_exact | ~edges.is_symmetric & (
            abs(edges.columns - edges.center) >= run.width
        )
        is_detected &= is_sharp | (edges.get_mirrored_peak(4 + run.width * span) < run.peak / 3)
        offsets, min_uncertainty = (
            np.where(is_detected, run.height, offsets),
            np.where(is_detected, uncertainty, min_uncertainty),
        )
    return compute_median(gather_neighbors(offsets, make_window(span // 2)))


def find_spike_offsets(edges: Edges) -> Array:
    before, rise, fall, after = (edges.gather_excess(np.arange(-1, 3)) * [-1, 1, -1, 1]).T
    size = np.minimum(np.abs(rise), np.abs(fall))
    is_detected = (rise * fall > 0) & (size > 4 * edges.noise)
    is_detected &= np.minimum(before * np.sign(rise), after * np.sign(rise)) < size / 2
    is_balanced = np.abs(rise - fall) < 0.3 * size + 2 * edges.noise
    is_detected &= (is_balanced & ~edges.is_symmetric) | (edges.get_mirrored_peak(4) < size / 2)
    return np.where(is_detected, np.sign(rise) * size, 0)


def find_wide_offsets(edges: Edges) -> Array:
    size = np.abs(edges.excess)
    is_step = (size > 8 * edges.noise) & (size > 3 * edges.jump) & (size > edges.spread)
    is_step &= size > 4 * gather_neighbors(size, [-2, -1, 1, 2]).max(-1)
    is_certain = (size > 15 * edges.jump) | (edges.get_mirrored_peak(3) < size / 4)
    steps = np.where(is_step, edges.excess, 0)
    offsets, first = np.zeros_like(steps), 1
    while first < len(steps):
        levels = np.cumsum(steps[first : first + 129])
        closed = np.flatnonzero(np.abs(levels) < 0.2 * np.maximum.accumulate(np.abs(levels)))
        if steps[first] and len(closed):
            width = closed[0]
            off_axis = abs(first + (width - 1) / 2 - edges.center) > 1
            if off_axis and (is_certain[first] or is_certain[first + width]):
                drift = levels[width] * np.arange(1, width + 1) / (width + 1)
                offsets[first : first + width] = levels[:width] - drift
            first += width
        first += 1
    return offsets


def find_partial_bounds(profiles: Array, edges: Edges, angle_range: float) -> tuple[Array, Array]:
    """The minimum and maximum offset of each column; both zero unless it is a stripe."""
    noise = estimate_background(gather_neighbors(profiles, make_window(1)) @ [-0.5, 1, -0.5])
    radius = np.abs(edges.columns - edges.center)
    heights = np.zeros_like(profiles)
    for run in iterate_runs(np.diff(gather_neighbors(profiles, make_window(5))), 4):
        is_detected = run.ends > 4.5 * (run.width + 1) / 2 * (run.misfit - noise)
        is_detected &= (run.ends > 4.5 * np.sqrt(run.width) * noise) & (
            abs(run.height) > run.peak / 5
        )
        is_detected &= (heights == 0) & ((run.width == 1) | (radius > 2 * run.width + 2))
        heights = np.where(is_detected, run.height, heights)
    min_segment_count = np.maximum(5, 4 / np.sqrt(radius.clip(1)) * len(profiles) / angle_range)
    is_stripe = np.zeros(len(radius), bool)
    for is_present in (heights > 0, heights < 0):
        moved_count = (gather_neighbors(is_present, [-1, 1]).any(-1) & ~is_present).sum(0)
        is_stripe |= is_present.sum(0) >= np.minimum(min_segment_count, 3 + 2 * moved_count)
    stationary = gather_neighbors(np.abs(edges.excess) > 2 * edges.spread, np.arange(2)).any(-1)
    is_stripe &= ~(stationary & edges.is_symmetric)
    bound = 1.25 * is_stripe
    return bound * heights.min(0).clip(None, 0), bound * heights.max(0).clip(0)


def find_unresponsive_columns(profiles: Array, jitter: Array) -> Array:
    def compute_side_medians(values: Array, span: int = 1) -> Array:
        return np.array(
            [
                compute_median(gather_neighbors(values, step * np.arange(1, 6)))
                for step in (-span, span)
            ]
        )

    variation = np.abs(np.diff(profiles, axis=0)).mean(0)
    is_fluctuating = jitter > 3 * compute_side_medians(jitter).max(0) + 1e-2
    is_stuck = 3 * variation + MIN_HEIGHT < compute_side_medians(variation).min(0)
    is_stuck_cluster = (3 * variation + MIN_HEIGHT < compute_side_medians(variation, 4).min(0)) & (
        8 * jitter + 1e-3 < compute_side_medians(jitter, 4).min(0)
    )
    return np.asarray(is_fluctuating | is_stuck | is_stuck_cluster)


def find_faint_offsets(residuals: Array, center: float, noise: Array) -> Array:
    residual = compute_quartile(residuals, 2)
    spread = gather_neighbors(
        compute_quartile(residuals, 3) - compute_quartile(residuals, 1), make_window(16)
    ).mean(-1)
    mean = np.abs(gather_neighbors(residual, make_window(16))).mean(-1)
    level = np.minimum(estimate_background(residual), estimate_background(residual, 2))
    is_detected = (
        (level > noise + MIN_HEIGHT)
        & (level < 0.02)
        & (mean < 2.25 * level)
        & (spread < 2.5 * mean)
    )
    is_detected &= correlate_mirrored(residual, 2 * center + 0.5, 16, 3).max(0) < 0.6
    return np.where(is_detected & (np.abs(residual) < 6 * level), residual, 0)


def find_wall_columns(edges: Edges, is_uniform: Array, size: Array) -> Array:
    """Columns next to a nearly stationary feature that has a mirror image about the axis."""
    activity = np.abs(edges.excess) + edges.spread
    threshold = np.maximum(5 * estimate_background(activity, 2), size)
    local_peak = gather_neighbors(
        activity * gather_neighbors(is_uniform, [-1, 0]).all(-1), make_window(4)
    ).max(-1)
    mirrored_peak = gather_mirrored(activity, 2 * edges.center + 1, make_window(10)).max(-1)
    return np.asarray(np.minimum(local_peak, mirrored_peak) > threshold)


def interpolate_column(sinogram: Array, valid_columns: Array, column: int) -> Array:
    left, right = (
        valid_columns[valid_columns < column][-2:],
        valid_columns[valid_columns > column][:2],
    )
    nodes = np.r_[left, right]
    if len(nodes) < 4 or nodes[-1] - nodes[0] > 6:
        nodes = np.r_[left[-1:], right[:1]]
    weights = [np.prod([(column - o) / (n - o) for o in nodes if o != n]) for n in nodes]
    return np.asarray(sinogram[:, nodes] @ weights)


def average_segments(values: Array) -> Array:
    segment_count = min(32, len(values) // 2)
    starts = np.arange(1, segment_count) * len(values) // segment_count
    return np.array([part.mean(0) for part in np.split(values, starts)])


class Evidence(NamedTuple):
    """The results of detection that decide whether a sinogram has dense stripes."""

    deviations: Array  # of the profiles from a local parabola
    jitter: Array
    flat_noise_fraction: float


def subtract_detected_stripes(
    sinogram: Array, angles: Array, center: float, flat_count: int = 0, is_deconvolved: bool = False
) -> tuple[Array, Evidence]:
    order = np.argsort(angles, kind="stable")
    rows = np.array(sinogram[order], np.float64)
    angle_count, profiles = len(rows), average_segments(rows)
    curvatures = np.abs(gather_neighbors(rows.T, make_window(1)) @ [1, -2, 1]).T
    jitter = compute_quartile(average_segments(curvatures), 2)

    flat_noise_fraction = 0.4 / np.sqrt(max(flat_count, 8)) if flat_count else 0
    offsets = np.zeros_like(jitter)

    def find_residual_edges(span: int = 1) -> Edges:
        return Edges(profiles - offsets, center, flat_noise_fraction * jitter, span)

    offsets += find_narrow_offsets(find_residual_edges())
    offsets += find_wide_offsets(find_residual_edges())
    offsets += find_narrow_offsets(find_residual_edges(span=3))
    offsets += find_narrow_offsets(find_residual_edges())
    edges = find_residual_edges()
    low, high = find_partial_bounds(profiles - offsets, edges, float(np.ptp(angles)))
    is_dead = find_unresponsive_columns(profiles, jitter) | (high - low > 0.3)
    is_uniform = (low == high) & ~is_dead
    offsets += is_uniform * find_narrow_offsets(edges, is_constant=False)
    offsets += is_uniform * find_spike_offsets(find_residual_edges())
    offsets += is_uniform * find_spike_offsets(find_residual_edges())
    size = np.where(is_dead, 0.3, np.minimum(np.abs(offsets) + high - low, 0.3))
    is_preserved = find_wall_columns(
        find_residual_edges(), is_uniform, (0.25 if is_deconvolved else 2) * size
    )
    if is_deconvolved:
        mirrored_peak = gather_mirrored(np.abs(offsets), 2 * center + 0.5, make_window(4)).max(-1)
        is_preserved |= (
            np.minimum(gather_neighbors(np.abs(offsets), make_window(4)).max(-1), mirrored_peak)
            > 0.1
        )
    offsets, is_uniform = offsets * ~is_preserved, is_uniform | is_preserved
    deviations = profiles - offsets
    deviations -= gather_neighbors(deviations, make_window(5)) @ (
        (89 - 5 * make_window(5) ** 2) / 429
    )
    offsets += is_uniform * find_faint_offsets(
        deviations,
        center,
        jitter * max(2 / np.sqrt(angle_count), 1.25 * flat_noise_fraction),
    )

    rows -= offsets
    for column in map(int, np.flatnonzero(~is_uniform)):
        deviation = rows[:, column] - interpolate_column(rows, np.flatnonzero(is_uniform), column)
        if not is_dead[column]:
            deviation = compute_median(
                gather_neighbors(deviation, make_window(min(15, angle_count // 16)))
            ).clip(low[column], high[column])
        rows[:, column] -= deviation
    result = np.empty_like(rows)
    result[order] = rows
    return result, Evidence(deviations, jitter, flat_noise_fraction)


def compute_ramp(values: ArrayLike, start: float, end: float) -> Array:
    return np.asarray(np.interp(np.asarray(values, float), (start, end), (0, 1)))


def filter_median(values: Array, radius: int) -> Array:
    return compute_median(gather_neighbors(values, make_window(radius)))


def filter_maximum(values: Array, radius: int) -> Array:
    return np.asarray(gather_neighbors(values, make_window(radius)).max(-1))


def sample_row(values: Array) -> Array:
    """63 evenly spaced columns, sorted by value."""
    return np.sort(values[np.arange(1, 126, 2) * len(values) // 126])


class Columns:
    """Classifies the columns by the profiles' differences from their wide median."""

    def __init__(self, profiles: Array, center: float, radius: int) -> None:
        magnitudes = np.abs(profiles - filter_median(profiles, 3 * radius))
        amplitude, steady = compute_quartile(magnitudes, 2), compute_quartile(magnitudes, 1)
        activity = compute_quartile(filter_maximum(magnitudes, 3 * radius // 2), 2)
        self.scale = estimate_background(amplitude, radius - 1).clip(sample_row(amplitude)[31])
        self.max_offset = 3 * self.scale + 2 * filter_maximum(steady, 2)

        mirror = int(np.floor(2 * center + 0.5)) - np.arange(len(amplitude))
        mirrored = filter_maximum(amplitude, 4).take(mirror, mode="clip")
        is_inside = (mirror >= 0) & (mirror < len(amplitude))
        symmetric = np.where(is_inside, np.minimum(amplitude, mirrored), amplitude)
        wall = np.maximum(
            compute_ramp((activity - 3 * filter_maximum(steady, 2 * radius)) / self.scale, 4, 8),
            compute_ramp(symmetric / self.scale, 8, 12)
            * compute_ramp(symmetric / amplitude.clip(MIN_HEIGHT), 0.3, 0.5),
        )
        self.wall = gather_neighbors(filter_maximum(wall, radius), make_window(radius // 2)).mean(
            -1
        )
        self.wall_activity = float(np.mean(self.wall * activity / self.scale))
        strong = compute_ramp(filter_maximum(steady, radius) / self.scale, 2, 4)
        self.strong = gather_neighbors(strong, make_window(2)).mean(-1)


def compute_row_weight(
    evidence: Evidence, columns: Columns, center: float, strength: float
) -> float:
    signs, lag = (evidence.deviations / MIN_HEIGHT).clip(-1, 1), len(evidence.deviations) // 4
    mirrored = np.array([gather_mirrored(row, 2 * center + 0.5, make_window(1)) for row in signs])
    symmetry = (signs[:-lag, :, None] * mirrored[lag:]).mean((0, 1)).max(initial=0)
    persistence = (signs[:-lag] * signs[lag:]).mean()
    flat_noise = evidence.flat_noise_fraction * sample_row(evidence.jitter)[7] / strength
    is_significant = np.abs(compute_quartile(evidence.deviations, 2)) >= flat_noise
    weight = (
        compute_ramp(persistence - 1.5 * symmetry - 1.5 / np.sqrt(signs.shape[1]), 0.03, 0.1)
        * compute_ramp(is_significant.mean(), 0.5, 0.6)
        * (1 - compute_ramp(columns.wall_activity, 1, 2.5) / 2)
    )
    return min(float(strength * weight), 1)


def interpolate_ranks(quantiles: Array, rank_count: int) -> Array:
    positions = (np.arange(rank_count) + 0.5) * len(quantiles) / rank_count - 0.5
    segments = np.arange(len(quantiles))
    return np.array([np.interp(positions, segments, column) for column in quantiles.T]).T


def filter_dense_stripes(
    sinogram: Array, angles: Array, center: float, evidence: Evidence, strength: float = 1
) -> Array:
    radius = int(np.clip(sinogram.shape[1] // 128, 2, 10) * max(strength, 1))
    by_angle = np.argsort(angles, kind="stable")
    columns = Columns(average_segments(sinogram[by_angle]), center, radius)
    weight = compute_row_weight(evidence, columns, center, strength) * (1 - columns.wall)

    order = by_angle[np.argsort(sinogram[by_angle], 0, kind="stable")]
    ranks = np.take_along_axis(sinogram, order, 0)
    quantiles = average_segments(ranks)
    residuals = quantiles - filter_median(quantiles, 3 * radius)
    offset = residuals.mean(0).clip(-columns.max_offset, columns.max_offset)
    offsets = (1 - columns.wall) * (offset + columns.strong * (residuals - offset))
    smoothed = filter_median(ranks - interpolate_ranks(offsets, len(ranks)), radius)

    squares = (make_window(3 * radius) / (0.8 * radius)) ** 2
    kernel, quantiles = (3 - squares) * np.exp(-squares / 2), average_segments(smoothed)
    trend = gather_neighbors(quantiles, make_window(3 * radius)) @ kernel / kernel.sum()
    smoothed -= interpolate_ranks(
        (quantiles - trend).clip(-columns.scale, columns.scale), len(ranks)
    )
    result = np.empty_like(ranks)
    np.put_along_axis(result, order, ranks + weight * (smoothed - ranks), 0)
    return result


def remove_stripes_by_detection(
    sinogram: Array, angles: Array, center: float, flat_count: int = 0, strength: float = 1
) -> Array:
    corrected, evidence = subtract_detected_stripes(sinogram, angles, center, flat_count)
    if strength == 0:
        return corrected
    return filter_dense_stripes(corrected, angles, center, evidence, strength)


def remove_stripes_after_paganin(
    sinogram: Array, angles: Array, center: float, decay: float
) -> Array:
    """After Paganin's filter, whose decay length is in pixels."""
    taps = make_window(12)
    kernel = 2 * (-1.0) ** taps / np.maximum(taps**2, 1) / (1 + (abs(taps) == 12))
    blurred = np.exp(-sinogram)
    sharp = blurred + decay**2 * ((gather_neighbors(blurred, taps) - blurred[..., None]) @ kernel)
    sharp = np.maximum(sharp, blurred / 10)
    corrected, evidence = subtract_detected_stripes(
        -np.log(sharp), angles, center, is_deconvolved=True
    )
    change = np.exp(-corrected) - sharp
    change[:, :12] = change[:, -12:] = 0
    length = 4 * sinogram.shape[1]
    response = 1 / (1 + (2 * np.pi * decay * np.fft.rfftfreq(length)) ** 2)
    change = np.fft.irfft(np.fft.rfft(change, length) * response)[:, : sinogram.shape[1]]
    return filter_dense_stripes(-np.log(blurred + change), angles, center, evidence)
