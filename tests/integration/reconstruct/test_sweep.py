import numpy as np
import pytest
from skimage.io import imread

from reference.phantom import make_sample, project_ellipses
from support.files import read_dataset, read_volume, write_attenuation
from support.program import format_flags, reconstruct_volume, run_tomolith

COLUMN_COUNT, ROW_COUNT, CENTER = 96, 8, 50.5
HALF_TURN, FULL_TURN = np.arange(120) * 1.5, np.arange(180) * 2.0
PHASE = {
    "preprocess.phase.method": "paganin",
    "preprocess.phase.energy": 20,
    "preprocess.phase.distance": 50,
    "geometry.pixel_size": 10,
}


def make_scan(directory, degrees=HALF_TURN, center=CENTER, radius=40):
    sinogram = project_ellipses(make_sample(radius), np.radians(degrees), COLUMN_COUNT, center)
    rows = np.linspace(0.5, 1, ROW_COUNT)[:, None]
    return write_attenuation(directory / "scan.h5", sinogram[:, None] * rows, degrees)


def run_sweep(scan, output, keys, **options):
    result = run_tomolith("sweep", "-i", scan, "-o", output, *format_flags(keys), **options)
    assert result.stdout == f"{output}\n"
    return read_volume(output)


@pytest.fixture
def scan(tmp_path):
    return make_scan(tmp_path)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"reconstruction.method": "fourier"},
        {"input.binning": 2, "reconstruction.region": (10, 70, 20, 60)},
        {"geometry.tilt": 1.5},
        {"preprocess.stripes": "all"},
    ],
)
def test_each_slice_equals_the_reconstruct_output(scan, tmp_path, keys):
    output = tmp_path / "sweep.h5"
    slices = run_sweep(scan, output, {"from": 49.9, "to": 50.6, "step": 0.3, "row": 2, **keys})
    labels = read_dataset(output, "/entry/data/center")
    assert list(labels) == [49.9, 50.2, 50.5, 50.6]
    for index in (0, 3):
        one_row = {"input.rows": (2, 3), **keys}
        expected = reconstruct_volume(scan, tmp_path / f"{index}.h5", labels[index], one_row)
        assert np.array_equal(slices[index], expected[0])


def test_an_extended_field(tmp_path):
    scan = make_scan(tmp_path, FULL_TURN, center=15.5, radius=70)
    slices = run_sweep(scan, tmp_path / "sweep.h5", {"values": (14, 15.5, 17.25)})
    assert np.argmax(read_dataset(tmp_path / "sweep.h5", "/entry/data/sharpness")) == 1
    assert np.array_equal(
        slices[2], reconstruct_volume(scan, tmp_path / "one.h5", 17.25)[ROW_COUNT // 2]
    )
    message = run_tomolith("sweep", "-i", scan, "--values", "15,47", status=2, cwd=tmp_path).stderr
    assert "geometry.field_of_view" in message


# A full turn's centres end where the field of view would change.
@pytest.mark.parametrize(("degrees", "count"), [(HALF_TURN, 41), (FULL_TURN, 34)])
def test_the_default_brackets_the_estimated_center_and_marks_the_sharpest(tmp_path, degrees, count):
    scan = make_scan(tmp_path, degrees)
    run_tomolith("sweep", "-i", scan, cwd=tmp_path)
    labels = read_dataset(tmp_path / "scan_sweep.h5", "/entry/data/center")
    assert labels[20] == float(run_tomolith("center", "-i", scan).stdout)
    assert np.diff(labels) == pytest.approx([0.5] * (count - 1))
    best = np.argmax(read_dataset(tmp_path / "scan_sweep.h5", "/entry/data/sharpness"))
    assert labels[best] == pytest.approx(CENTER, abs=0.6)

    image = imread(tmp_path / "scan_sweep.png").astype(int)
    y, x = np.nonzero(image[..., 0] > image[..., 2] + 100)
    grid_width = np.ceil(np.sqrt(count))
    grid = np.array([np.ceil(count / grid_width), grid_width])
    cell = grid * (y.mean(), x.mean()) // image.shape[:2]
    assert tuple(cell) == divmod(best, grid_width)


def test_ranks_share_the_centers(scan, tmp_path):
    keys = {"from": 48, "to": 53, "device.batch": 2}
    single_rank, multi_rank = tmp_path / "alone.h5", tmp_path / "shared.h5"
    assert np.array_equal(
        run_sweep(scan, single_rank, keys), run_sweep(scan, multi_rank, keys, ranks=3)
    )
    parts = run_sweep(scan, tmp_path / "parts.h5", {**keys, "output.layout": "parts"}, ranks=2)
    assert np.array_equal(parts, read_volume(single_rank))
    assert np.array_equal(
        *(read_dataset(path, "/entry/data/sharpness") for path in (single_rank, multi_rank))
    )
    assert (
        single_rank.with_suffix(".png").read_bytes() == multi_rank.with_suffix(".png").read_bytes()
    )


@pytest.mark.parametrize(
    ("key", "values", "keys", "ranks"),
    [
        ("geometry.tilt", (-2, 0, 1), {}, 2),
        ("preprocess.phase.delta_beta", (10, 200), PHASE, None),
        ("preprocess.phase.energy", (10, 30), {**PHASE, "preprocess.phase.delta_beta": 99}, None),
    ],
)
def test_other_keys(scan, tmp_path, key, values, keys, ranks):
    output = tmp_path / "sweep.h5"
    slices = run_sweep(scan, output, {"key": key, "values": values, "row": 1, **keys}, ranks=ranks)
    assert tuple(read_dataset(output, "/entry/data/" + key.split(".")[-1])) == values
    assert not np.array_equal(slices[0], slices[-1])
    expected = reconstruct_volume(scan, tmp_path / "one.h5", "auto", {**keys, key: values[0]})
    assert np.array_equal(slices[0], expected[1])


@pytest.mark.parametrize(
    ("key", "words", "ranks"),
    [
        ("preprocess.stripes", ("none", "all", "sorting"), None),
        ("preprocess.phase.method", ("paganin", "none"), 2),
        ("reconstruction.method", ("fourier", "direct"), 2),
    ],
)
def test_words_label_their_slices(scan, tmp_path, key, words, ranks):
    output = tmp_path / "sweep.h5"
    keys = PHASE | {"preprocess.phase.delta_beta": 50, "preprocess.phase.method": "none"}
    request = {"key": key, "values": words, "row": 1, "geometry.center": CENTER}
    slices = run_sweep(scan, output, request | keys, ranks=ranks)
    labels = read_dataset(output, "/entry/data/" + key.split(".")[-1])
    assert tuple(label.decode() for label in labels) == words
    for word, actual in zip(words, slices, strict=True):
        expected = reconstruct_volume(scan, tmp_path / f"{word}.h5", CENTER, keys | {key: word})
        assert np.array_equal(actual, expected[1])


def test_the_range_is_wider_if_the_search_fails(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(HALF_TURN), ROW_COUNT, COLUMN_COUNT))
    run_sweep(write_attenuation(tmp_path / "scan.h5", noise, HALF_TURN), tmp_path / "sweep.h5", {})
    labels = read_dataset(tmp_path / "sweep.h5", "/entry/data/center")
    assert labels.mean() == (COLUMN_COUNT - 1) / 2
    assert np.ptp(labels) > COLUMN_COUNT / 6


def test_the_jobs_output_is_ignored_and_an_earlier_sweep_kept(scan, tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text(
        f"input: {{file: {scan}}}\noutput: {{file: volume.h5, dtype: uint8, overwrite: true}}\n"
    )
    for _ in range(2):
        run_tomolith("sweep", job, "--values", "50,51", cwd=tmp_path)
    assert read_volume(tmp_path / "scan_sweep.h5").dtype == np.float32
    assert not (tmp_path / "volume.h5").exists()
    run_tomolith("sweep", job, "--values", "50,52", status=2, cwd=tmp_path)
    run_tomolith("sweep", job, "--values", "50,52", "--output.overwrite", "true", cwd=tmp_path)
    assert list(read_dataset(tmp_path / "scan_sweep.h5", "/entry/data/center")) == [50, 52]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"from": 40}, "--to"),
        ({"from": 50, "to": 40}, "--from"),
        ({"from": 40, "to": 50, "step": 0}, "--step"),
        ({"from": 0, "to": 90, "step": 1e-6}, "at most"),
        ({"from": 90, "to": 100}, "off the detector"),
        ({"values": "50,,51"}, "--values"),
        ({"row": ROW_COUNT}, "--row"),
        ({"key": "geometry.tlit", "values": 1}, "geometry.tilt"),
        ({"key": "reconstruction.filter", "values": 1}, "not one of ramp|"),
        ({"key": "preprocess.stripes", "from": 0, "to": 1, "step": 1}, "none|sorting|all"),
        ({"key": "output.dtype", "values": "uint8"}, "cannot be swept"),
        ({"key": "input.flat_exposure", "values": (1, 2)}, "cannot be swept"),
        ({"key": "geometry.tilt"}, "--values"),
        ({"key": "geometry.tilt", "values": (0, 90)}, "geometry.tilt"),
        ({"key": "input.binning", "values": (1, 2)}, "size"),
        ({"key": "preprocess.phase.delta_beta", "values": (1, 2)}, "paganin"),
    ],
)
def test_refusals(scan, tmp_path, keys, cause):
    assert (
        cause
        in run_tomolith("sweep", "-i", scan, *format_flags(keys), status=2, cwd=tmp_path).stderr
    )
    assert list(tmp_path.iterdir()) == [scan]


def test_rings_do_not_bias_the_score(tmp_path):
    sinogram = project_ellipses(make_sample(40), np.radians(FULL_TURN), COLUMN_COUNT, CENTER)
    sinogram[:, [60, 75]] += 0.5
    scan = write_attenuation(tmp_path / "scan.h5", sinogram[:, None], FULL_TURN)
    run_sweep(scan, tmp_path / "sweep.h5", {"from": CENTER - 5, "to": CENTER + 5, "step": 1})
    assert np.argmax(read_dataset(tmp_path / "sweep.h5", "/entry/data/sharpness")) == 5


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_bias_the_score(tmp_path, seed):
    scan, shape = tmp_path / "scan.h5", {"size": 1023, "rows": 1, "angles": 900, "range": 360}
    run_tomolith(
        "phantom", "-o", scan, "-c", 514.2, *format_flags({**shape, "noise": 0.04, "seed": seed})
    )
    keys = {"from": 509.2, "to": 519.2, "step": 1, "reconstruction.method": "fourier"}
    run_sweep(scan, tmp_path / "sweep.h5", keys)
    assert np.argmax(read_dataset(tmp_path / "sweep.h5", "/entry/data/sharpness")) == 5


def test_uneven_sets_of_equal_fractions(scan, tmp_path):
    keys = {"values": (*range(30, 70), 50.25, 50.5, 50.75)}
    batched = run_sweep(scan, tmp_path / "together.h5", keys)
    assert np.array_equal(
        batched, run_sweep(scan, tmp_path / "apart.h5", {**keys, "device.batch": 1})
    )
