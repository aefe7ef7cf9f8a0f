"""Stripe removal, through the program. Each detector row holds another case."""

import numpy as np
import pytest
import tifffile

from reference.fbp import compute_fbp
from reference.frame_stages import apply_paganin, compute_wavelength, propagate_fresnel
from reference.metrics import compute_relative_error
from reference.phantom import Ellipse, make_sample, project_ellipses
from reference.stripes import (
    remove_stripes_after_paganin,
    remove_stripes_by_detection,
    remove_stripes_by_sorting,
)
from support.files import read_dataset, write_scan
from support.program import make_phase_keys, reconstruct_volume, run_tomolith

COLUMN_COUNT, CENTER = 256, 129.2
ANGLES = np.linspace(0, np.pi, 320, endpoint=False)


def make_noisy_sinogram(shapes, generator, noise=0.005):
    exact = project_ellipses(shapes, ANGLES, COLUMN_COUNT, CENTER)
    return exact + noise * np.exp(exact / 2) * generator.normal(size=exact.shape)


def add_stripes(sinogram, kind, generator):
    count = len(sinogram)
    faulty = sinogram.copy()
    columns = generator.choice(COLUMN_COUNT, 14, replace=False)
    offsets = generator.uniform(0.03, 0.1, 14) * generator.choice([-1, 1], 14)
    if kind == "full":
        faulty[:, columns] += offsets
    elif kind == "partial":
        for column, offset in zip(columns, offsets, strict=True):
            first = generator.integers(count // 2)
            faulty[first : first + generator.integers(count // 4, count // 2), column] += offset
    elif kind == "large":
        for first, offset in zip((40, 100, 170), offsets, strict=False):
            faulty[:, first : first + generator.integers(4, 24)] += offset
    elif kind == "unresponsive":
        faulty[:, columns[:3]] = generator.uniform(0, 1, 3)
        faulty[:, columns[3:5]] = 0.2 * faulty[:, columns[3:5]] + 0.4
        faulty[:, columns[5:7]] += generator.normal(0, 0.15, (count, 2))
    else:
        faulty += generator.normal(0, 0.01, COLUMN_COUNT)
    return faulty


def reconstruct_sinograms(path, sinograms, method, angles=ANGLES, center=CENTER, keys=None):
    frames = np.stack(sinograms, 1).astype(np.float32)
    scan = write_scan(path.with_suffix(".h5"), frames, np.degrees(angles))
    keys = {"input.signal": "attenuation", "preprocess.stripes": method, **(keys or {})}
    return reconstruct_volume(scan, path.with_suffix(".out.h5"), center, keys)


def compute_error_reductions(tmp_path, clean, faulty, method):
    """The factor by which `method` reduces the ring error of each faulty sinogram."""
    expected, *before = reconstruct_sinograms(tmp_path / "before", [clean, *faulty], "none")
    after = reconstruct_sinograms(tmp_path / "after", faulty, method)
    pairs = zip(before, after, strict=True)
    return np.array(
        [
            compute_relative_error(b, expected) / compute_relative_error(a, expected)
            for b, a in pairs
        ]
    )


@pytest.mark.parametrize(
    ("kind", "min_reduction"),
    [("full", 7), ("partial", 5), ("large", 7), ("unresponsive", 7), ("faint", 2)],
)
def test_all_reduces_the_ring_error(tmp_path, kind, min_reduction):
    generator = np.random.default_rng(1000)
    clean = make_noisy_sinogram(make_sample(115), generator)
    faulty = [add_stripes(clean, kind, generator) for _ in range(7)]
    assert np.median(compute_error_reductions(tmp_path, clean, faulty, "all")) > min_reduction


# Seeds 4 and 13 have a valid column between two stripes, in a textured region. Seed 12 has two
# narrow stripes that the search for blurred stripes detects first.
@pytest.mark.parametrize(
    ("seed", "rows", "angles"), [(1000, 3, 320), (4, 5, 400), (12, 5, 400), (13, 5, 400)]
)
def test_all_removes_phantom_stripes_and_ignores_flat_noise(tmp_path, seed, rows, angles):
    def reconstruct_phantom(name, *faults):
        scan, sizes = tmp_path / f"{name}.h5", ["--rows", rows, "--angles", angles]
        run_tomolith("phantom", "-o", scan, *sizes, "--noise", 0.005, "--seed", seed, *faults)
        return [
            reconstruct_volume(
                scan, tmp_path / f"{name}.{method}.h5", 127.5, {"preprocess.stripes": method}
            )
            for method in ("none", "all")
        ]

    (clean, clean_filtered), (before, after) = (
        reconstruct_phantom("clean"),
        reconstruct_phantom("rings", "--stripes", 0.055),
    )
    assert compute_relative_error(clean_filtered, clean) < 0.02
    assert compute_relative_error(after, clean) < compute_relative_error(before, clean) / 5

    names = ("data", "data_white", "data_dark")
    row, theta = rows // 2, np.linspace(0, np.pi, angles, endpoint=False)
    frames, flats, darks = (
        read_dataset(tmp_path / "rings.h5", f"exchange/{n}")[:, row] for n in names
    )
    sinogram = -np.log((frames - darks.mean(0)) / (flats.mean(0) - darks.mean(0)))
    expected = remove_stripes_by_detection(sinogram, theta, 127.5, len(flats))
    assert compute_relative_error(after[row], compute_fbp(expected, theta, 127.5)) < 1e-3


def test_all_preserves_clean_scans_and_real_rings(tmp_path):
    generator = np.random.default_rng(1001)

    def make_tube(radius, wall, x=0.0):
        return [Ellipse(0.02, x, 0, radius, radius), Ellipse(-0.02, x, 0, *[radius - wall] * 2)]

    samples = [
        make_sample(115),
        make_sample(200),
        [*make_tube(100.3, 8), *make_tube(60.1, 3), *make_tube(30.6, 1), Ellipse(0.02, 0, 0, 4, 4)],
        [
            *make_tube(100.3, 8, 1.5),
            *make_tube(60.1, 3, 1.5),
            *make_tube(30.6, 1, 1.5),
            Ellipse(0.02, 1.5, 0, 4, 4),
        ],
        [shape for radius in np.arange(10, 110, 7.3) for shape in make_tube(radius, 3)],
    ]
    clean = [
        make_noisy_sinogram(shapes, generator, noise) for shapes in samples for noise in (0, 0.005)
    ]
    before = reconstruct_sinograms(tmp_path / "before", clean, "none")
    after = reconstruct_sinograms(tmp_path / "after", clean, "all")
    assert np.max(list(map(compute_relative_error, after, before))) < 0.02


@pytest.mark.parametrize("method", ["sorting", "all"])
def test_agrees_with_the_reference_at_shuffled_angles(tmp_path, method):
    generator = np.random.default_rng(1002)
    clean, order = (
        make_noisy_sinogram(make_sample(115), generator),
        generator.permutation(len(ANGLES)),
    )
    kinds = ["full", "partial", "large", "unresponsive", "faint"]
    faulty = [add_stripes(clean, kind, generator)[order].astype(np.float32) for kind in kinds]
    angles = ANGLES[order]
    slices = reconstruct_sinograms(tmp_path / "scan", faulty, method, angles)
    for image, sinogram in zip(slices, faulty, strict=True):
        if method == "all":
            expected = remove_stripes_by_detection(sinogram, angles, CENTER)
        else:
            expected = remove_stripes_by_sorting(sinogram, angles)
        assert compute_relative_error(image, compute_fbp(expected, angles, CENTER)) < 1e-3


def test_all_finds_the_stripes_that_paganin_blurs(tmp_path):
    generator, decay = np.random.default_rng(1004), 4.0
    ratio = 4 * np.pi * decay**2 / (compute_wavelength(20) * 30e3)
    clean = make_noisy_sinogram(make_sample(115), generator)
    faulty = clean.copy()
    faulty[:, 20:-20] = add_stripes(add_stripes(clean, "full", generator), "partial", generator)[
        :, 20:-20
    ]

    def blur_sinogram(sinogram):
        return -np.log(apply_paganin(np.exp(-sinogram)[:, None], 1, 20, 30, ratio)[:, 0])

    def compute_error(actual, sinogram):
        return compute_relative_error(actual, compute_fbp(sinogram, ANGLES, CENTER))

    image = (
        reconstruct_sinograms(tmp_path / "scan", [faulty], "all", keys=make_phase_keys(ratio))[0]
        / 1e4
    )
    before = compute_error(compute_fbp(blur_sinogram(faulty), ANGLES, CENTER), blur_sinogram(clean))
    assert compute_error(image, blur_sinogram(clean)) < before / 5
    expected = remove_stripes_after_paganin(blur_sinogram(faulty), ANGLES, CENTER, decay)
    assert compute_error(image, expected) < 1e-3


def test_all_preserves_the_fringes_of_a_capillary(tmp_path):
    wall = [Ellipse(0.002, 1, 1, 90, 90), Ellipse(-0.002, 1, 1, 86, 86), *make_sample(60)]
    faint = project_ellipses(wall, ANGLES, COLUMN_COUNT, CENTER)[:, None] / 4
    fringes = propagate_fresnel(faint, 1, 20, 30, 100, 1)[:, 0]
    sinogram = -np.log(fringes) + np.random.default_rng(1005).normal(0, 0.003, fringes.shape)
    before, after = (
        reconstruct_sinograms(tmp_path / method, [sinogram], method, keys=make_phase_keys(100))
        for method in ("none", "all")
    )
    assert np.ptp(fringes) > 0.5
    assert compute_relative_error(after, before) < 0.02


def test_sorting_uses_a_wider_window_on_a_wide_detector(tmp_path):
    angles = ANGLES[::20]
    sinogram = np.random.default_rng(1003).random((len(angles), 1031), np.float32)
    image = reconstruct_sinograms(tmp_path / "scan", [sinogram], "sorting", angles, 515)[0]
    expected = compute_fbp(remove_stripes_by_sorting(sinogram, angles), angles, 515)
    assert compute_relative_error(image, expected) < 1e-3


def test_all_removes_the_rings_of_the_neutron_sinogram(tmp_path, scans):
    counts = tifffile.imread(scans / "sinogram_360_neutron_image.tif").astype(np.float32)
    repaired = counts.copy()
    for column in (139, 314, 346):
        repaired[:, column] = np.sqrt(counts[:, column - 1] * counts[:, column + 1])

    def reconstruct_slice(name, sinogram, method):
        frames, degrees = sinogram[:, None] / counts[:, :30].mean(), np.linspace(0, 360, 459)
        scan = write_scan(tmp_path / f"{name}.h5", frames, degrees)
        keys = {"input.signal": "transmission", "preprocess.stripes": method}
        return reconstruct_volume(scan, tmp_path / f"{name}.out.h5", 244.85, keys)

    expected = reconstruct_slice("truth", repaired, "none")
    before = compute_relative_error(reconstruct_slice("before", counts, "none"), expected)
    assert compute_relative_error(reconstruct_slice("after", counts, "all"), expected) < before / 10
