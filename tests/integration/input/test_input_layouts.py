"""One scan, saved in every layout, type and compression, gives one volume."""

import struct

import h5py
import numpy as np
import pytest
import tifffile

from reference.fbp import compute_fbp
from reference.metrics import compute_relative_error
from support.capabilities import require_module
from support.files import read_volume, update_file, write_scan
from support.program import format_flags, reconstruct_volume, run_tomolith
from support.small_scan import (
    ANGLE_COUNT,
    ANGLE_RANGE,
    ATTENUATION,
    CENTER,
    COLUMN_COUNT,
    DARKS,
    DATA,
    DEGREES,
    FLATS,
    FRAME_CHUNKS,
    FRAME_DEGREES,
    FRAMES,
    IMAGE_KEYS,
    ROW_COUNT,
    UNNORMALIZED,
    inspect_scan,
    write_exchange,
    write_nxtomo,
    write_tiff_directory,
    write_tiff_series,
    write_virtual_sources,
)

FLAT, DARK = FLATS.mean(0), DARKS.mean(0)
BLOCK_ELEMENTS = 32
ROTATION = "process/acquisition/rotation/"
DETECTOR = "instrument/detector/"


@pytest.fixture(scope="module")
def expected_volume(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plain")
    scan = write_exchange(directory / "scan.h5")
    return reconstruct_volume(scan, directory / "out.h5", CENTER, UNNORMALIZED)


@pytest.fixture
def scan(tmp_path):
    return tmp_path / "scan.h5"


@pytest.fixture
def compute_volume(tmp_path):
    return lambda scan, keys=None, **options: reconstruct_volume(
        scan, tmp_path / "out.h5", CENTER, {**UNNORMALIZED, **(keys or {})}, **options
    )


@pytest.fixture
def matches_expected(compute_volume, expected_volume):
    return lambda *arguments, **options: np.array_equal(
        compute_volume(*arguments, **options), expected_volume
    )


def compute_reference_volume(attenuation, degrees=DEGREES):
    radians = np.radians(degrees)
    return np.stack([compute_fbp(rows, radians, CENTER) for rows in attenuation.swapaxes(0, 1)])


def compute_attenuation(data=DATA, flat=FLAT, dark=DARK):
    return -np.log((data - dark) / (flat - dark))


def test_the_plain_scan_matches_the_reference(expected_volume):
    assert (
        compute_relative_error(expected_volume, compute_reference_volume(compute_attenuation()))
        < 1e-3
    )


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", ">i4", "u8", ">f2", "f4", ">f8"])
def test_types_and_byte_orders(scan, matches_expected, dtype):
    assert matches_expected(write_exchange(scan, dtype=dtype))


@pytest.mark.parametrize(
    "storage",
    [
        FRAME_CHUNKS,
        {"chunks": (2, 2, 20), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {**FRAME_CHUNKS, "scaleoffset": 0},
    ],
    ids=["chunks", "gzip", "scale-offset"],
)
def test_built_in_filters(scan, matches_expected, storage):
    assert matches_expected(write_exchange(scan, **storage))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LZ4", {"nbytes": 200}),
        ("Bitshuffle", {"nelems": 32}),
        ("Bitshuffle", {"cname": "none"}),
        ("Blosc", {"cname": "zstd", "shuffle": 2}),
    ],
)
def test_filters_that_plugins_wrote(scan, matches_expected, name, options):
    storage = getattr(require_module("hdf5plugin"), name)(**options)
    write_exchange(scan, dtype="u4", **FRAME_CHUNKS, **storage)
    assert matches_expected(scan, env={"HDF5_PLUGIN_PRELOAD": "::"})


def encode_bitshuffle(frame, compress):
    """As the filter's own plugin stores it, which Debian builds without zstd."""
    chunk, elements = struct.pack(">QI", frame.nbytes, 2 * BLOCK_ELEMENTS), frame.ravel()
    shuffled_count = elements.size // 8 * 8
    for block in np.split(
        elements[:shuffled_count], range(BLOCK_ELEMENTS, shuffled_count, BLOCK_ELEMENTS)
    ):
        planes = (block >> np.arange(16)[:, None] & 1).astype(np.uint8)
        packed = compress(np.packbits(planes, axis=1, bitorder="little").tobytes())
        chunk += struct.pack(">I", len(packed)) + packed
    return chunk + elements[shuffled_count:].tobytes()


@pytest.mark.parametrize("bitshuffle", [False, True])
def test_zstd(scan, matches_expected, bitshuffle):
    compress = require_module("zstandard").compress
    with h5py.File(write_exchange(scan, {"exchange/data": None}), "a") as file:
        filters = {"compression": 32015}
        if bitshuffle:
            filters = require_module("hdf5plugin").Bitshuffle(BLOCK_ELEMENTS, "zstd")
        data = file.create_dataset(
            "exchange/data", DATA.shape, "u2", **FRAME_CHUNKS, **filters, allow_unknown_filter=True
        )
        for index, frame in enumerate(DATA.astype("<u2")):
            chunk = encode_bitshuffle(frame, compress) if bitshuffle else compress(frame.tobytes())
            data.id.write_direct_chunk((index, 0, 0), chunk)
    assert matches_expected(scan)


@pytest.mark.parametrize("read_mode", ["scatter", "each"])
def test_compressed_frames_on_several_ranks_with_one_excluded(
    tmp_path, scan, matches_expected, read_mode
):
    data, degrees = np.insert(DATA, 7, 0, axis=0), np.insert(DEGREES, 7, 33)
    write_scan(
        scan, data, degrees, FLATS, DARKS, chunks=(2, ROW_COUNT, COLUMN_COUNT), compression="gzip"
    )
    keys = {"input.read": read_mode, "input.tolerate": "blank_frames", "device.batch": 1}
    assert matches_expected(scan, keys, ranks=3)


def test_a_scan_beyond_the_memory_budget_spills_and_removes_its_scratch_files(tmp_path, scan):
    frame_count, rows, columns = 1024, 512, 256
    frame = np.random.default_rng(0).integers(900, 1000, (rows, columns)).astype("f8")
    with h5py.File(scan, "w") as file:
        storage = {"chunks": (1, rows, columns), "compression": "gzip"}
        data = file.create_dataset("exchange/data", (frame_count, rows, columns), "f8", **storage)
        data[:3] = frame, frame[::-1], frame[:, ::-1]
        chunks = [data.id.read_direct_chunk((index, 0, 0))[1] for index in range(3)]
        for index in range(3, frame_count):
            data.id.write_direct_chunk((index, 0, 0), chunks[index % 3])
    keys = {
        "input.signal": "attenuation",
        "input.rows": (0, 192),
        "geometry.angle_range": (0, 180),
        "reconstruction.region": (120, 128, 120, 128),
        "device.batch": 8,
    }
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", 128, keys)
    keys |= {"device.host_memory": "300M", "input.scratch": tmp_path / "scratch"}
    result = run_tomolith(
        "reconstruct", "-i", scan, "-o", tmp_path / "out.h5", "-c", 128, *format_flags(keys)
    )
    assert "scratch" in result.stderr
    assert np.array_equal(read_volume(tmp_path / "out.h5"), full_volume)
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 1, COLUMN_COUNT), "compression": "gzip"}])
def test_sinogram_order_as_at_elettra(scan, matches_expected, storage):
    stacks = [frames.swapaxes(0, 1) for frames in (DATA, FLATS, DARKS)]
    write_scan(scan, stacks[0], None, *stacks[1:], **storage)
    update_file(
        scan, {f"exchange/data{kind}@axes": "y:theta:x" for kind in ("", "_white", "_dark")}
    )
    assert matches_expected(scan, ANGLE_RANGE)


def test_root_datasets_as_at_fxi(scan, matches_expected):
    assert matches_expected(
        update_file(scan, {"img_tomo": DATA, "img_bkg": FLATS, "img_dark": DARKS, "angle": DEGREES})
    )


def test_a_flat_or_dark_of_two_dimensions_is_one_frame(scan, compute_volume):
    write_scan(scan, DATA, DEGREES, FLATS[0], DARKS[0].astype("f4"))
    expected = compute_reference_volume(
        compute_attenuation(flat=1.0 * FLATS[0], dark=1.0 * DARKS[0])
    )
    assert compute_relative_error(compute_volume(scan), expected) < 1e-3


def test_aps_dropped_frames_keep_their_angles(scan, compute_volume):
    kept = np.delete(np.arange(ANGLE_COUNT), [3, 20])
    locations = ["/exchange/data_dark"] * 2 + ["/exchange/data_white"] * 4 + ["/exchange/data"] * 34
    record = {
        "exchange/data": DATA[kept],
        "exchange/theta": None,
        "defaults/HDF5FrameLocation": np.array(locations, "S256"),
        "defaults/NDArrayUniqueId": np.concatenate([np.arange(6), 500 + kept]),
        ROTATION + "rotation_start": [0.0],
        ROTATION + "rotation_step": [5.0],
        ROTATION + "num_angles": [ANGLE_COUNT],
    }
    expected = compute_reference_volume(compute_attenuation(DATA[kept]), DEGREES[kept])
    assert compute_relative_error(compute_volume(write_exchange(scan, record)), expected) < 1e-3


def test_aps_recorded_values_replace_placeholders(scan, compute_volume):
    record = {
        "exchange/data_white": 0 * FLATS[:1],
        "exchange/data_dark": 0 * DARKS[:1],
        "process/acquisition/flat_fields/flat_field_value": [125.0],
        "process/acquisition/dark_fields/dark_field_value": [3.0],
    }
    expected = compute_reference_volume(compute_attenuation(flat=125.0, dark=3.0))
    assert compute_relative_error(compute_volume(write_exchange(scan, record)), expected) < 1e-3


def make_decaying_frames(keys):
    """The beam decays linearly from frame to frame, which only interpolated flats correct."""
    beam = np.linspace(2000, 1000, len(keys))[:, None, None] * np.ones((ROW_COUNT, COLUMN_COUNT))
    beam[keys == 0] *= np.exp(-ATTENUATION)
    return beam.astype("f4")


@pytest.mark.parametrize(
    "layout", ["nxtomo", "pre-post", "aps", "mode", "als", "tiff", "directories"]
)
def test_flats_are_interpolated_by_frame_position(tmp_path, scan, compute_volume, layout):
    has_middle_flats = layout in ("nxtomo", "als", "tiff")
    keys = np.repeat([1, 0, 1, 0, 1], [2, 18, 2 * has_middle_flats, 18, 2])
    frames = make_decaying_frames(keys)
    data, flats = frames[keys == 0], frames[keys == 1]
    locations = np.where(keys, b"/exchange/data_white", b"/exchange/data")
    records: dict[str, dict[str, object]] = {
        "aps": {"defaults/HDF5FrameLocation": locations},
        "mode": {"process/acquisition/flat_fields/flat_field_mode": "Both"},
        "als": {"process/acquisition/flat_fields/i0cycle": [18]},
        "pre-post": {
            "exchange/data_white": None,
            "exchange/data_white_pre": flats[:2],
            "exchange/data_white_post": flats[2:],
        },
    }
    if layout in records:
        update_file(write_scan(scan, data, None, flats), records[layout])
    elif layout == "nxtomo":
        write_nxtomo(scan, frames, keys)
    elif layout == "tiff":
        scan = tmp_path / "frames"
        for index, key in enumerate(keys):
            write_tiff_series(scan, "flat_{}.tif" if key else "proj_{}.tif", frames[[index]], index)
    else:
        scan = tmp_path / "frames"
        for name, part in {"Tomo": data, "Flat_Before": flats[:2], "Flat_After": flats[2:]}.items():
            write_tiff_series(scan, name + "/image_{:04}.tiff", part)
    actual = compute_volume(scan, {**ANGLE_RANGE, "input.darks": "none"})
    assert compute_relative_error(actual, compute_reference_volume(ATTENUATION)) < 1e-3


@pytest.mark.parametrize("layout", ["exchange", "nxtomo"])
def test_flats_with_their_own_exposure(scan, compute_volume, expected_volume, layout):
    flats = (FLATS - DARKS.mean(0)) / 4 + DARKS.mean(0)
    if layout == "exchange":
        camera = "measurement/instrument/detector/exposure_time"
        write_exchange(
            scan, {"exchange/data_white": flats, camera: [0.2], camera + "_flat": [0.05]}
        )
    else:
        times = {DETECTOR + "count_time": np.where(IMAGE_KEYS == 1, 0.05, 0.2)}
        write_nxtomo(scan, np.concatenate([DARKS, flats, DATA]), changes=times)
    assert compute_relative_error(compute_volume(scan), expected_volume) < 1e-5


def test_diamond_master_with_linked_frames_and_invalid_metadata(tmp_path, scan, matches_expected):
    update_file(tmp_path / "camera.hdf", {"entry/data": FRAMES})
    update_file(scan, {"other/dangling": h5py.ExternalLink("absent.h5", "/x")})
    invalid_metadata = {DETECTOR + "x_pixel_size": np.nan, DETECTOR + "distance": "bc0dce33"}
    frames = h5py.ExternalLink("camera.hdf", "/entry/data")
    assert matches_expected(
        write_nxtomo(
            scan,
            frames,
            IMAGE_KEYS.astype("f8"),
            entry="entry1/tomo_entry",
            changes=invalid_metadata,
        )
    )


def test_esrf_entries_with_alignment_and_invalid_frames(scan, matches_expected):
    frames = np.concatenate([FRAMES, DATA[:3] // 2])
    degrees = np.append(FRAME_DEGREES, [90, 0, np.nan])
    control = {DETECTOR + "image_key_control": np.append(IMAGE_KEYS, [-1, -1, 3])}
    write_nxtomo(scan, FRAMES // 2, entry="entry0000")
    write_nxtomo(scan, frames, np.append(IMAGE_KEYS, [0, 0, 3]), degrees, "entry0001", control)
    assert matches_expected(scan, {"input.entry": "entry0001"})


@pytest.mark.parametrize(
    ("version", "changes", "axes"),
    [
        ("1.1", {"x_flipped": True, "y_flipped": False}, 2),
        ("1.2", {"x_flipped": "False", "y_flipped": "True"}, 1),
        ("1.3", {"transformations/rz": 180, "transformations/ry": 180}, (1, 2)),
        (1.5, {"transformations/ry": 180.0}, 1),
        ("2.0", {"transformations/ry": 180.0}, 2),
        ("2.0", {"transformations/rx": 180.0}, 1),
    ],
)
def test_detector_flips(scan, matches_expected, version, changes, axes):
    flips = {DETECTOR + name: value for name, value in changes.items()}
    write_nxtomo(scan, np.flip(FRAMES, axes), changes=flips)
    assert matches_expected(update_file(scan, {"entry@version": version}))


@pytest.mark.parametrize("storage", [{}, {**FRAME_CHUNKS, "compression": "gzip"}])
def test_virtual_dataset_of_interleaved_writers(tmp_path, scan, matches_expected, storage):
    write_nxtomo(scan, write_virtual_sources(tmp_path, **storage))
    assert "through HDF5" not in inspect_scan(scan)["projections"]["storage"]
    assert matches_expected(scan)


def test_virtual_dataset_of_compressed_modules(tmp_path, scan, matches_expected):
    storage = require_module("hdf5plugin").Bitshuffle()
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    for index, part in enumerate([np.s_[:, :, :20], np.s_[:, :, 20:]]):
        with h5py.File(tmp_path / f"module{index}.h5", "w") as file:
            layout[part] = h5py.VirtualSource(
                file.create_dataset("d", data=FRAMES[part], **storage)
            )
    assert matches_expected(write_nxtomo(scan, layout), env={"HDF5_PLUGIN_PRELOAD": "::"})


def test_virtual_dataset_of_irregular_frame_lists(tmp_path, scan, matches_expected):
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    first_indices = [0, 1, 5, 17, 18, 19, 30]
    for name, indices in {
        "a": first_indices,
        "b": [i for i in range(len(FRAMES)) if i not in first_indices],
    }.items():
        update_file(tmp_path / "raw.h5", {name: FRAMES[indices]})
        layout[indices] = h5py.VirtualSource("raw.h5", name, FRAMES[indices].shape)
    assert matches_expected(write_nxtomo(scan, layout))


def test_virtual_dataset_of_numbered_files(tmp_path, scan, matches_expected):
    block = (6, ROW_COUNT, COLUMN_COUNT)
    for index in range(ANGLE_COUNT // 6):
        update_file(tmp_path / f"part{index}.h5", {"d": DATA[6 * index : 6 * index + 6]})
    space = h5py.h5s.create_simple(DATA.shape, (h5py.h5s.UNLIMITED, ROW_COUNT, COLUMN_COUNT))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (6, 1, 1), block)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part%b.h5", b"d", h5py.h5s.create_simple(block))
    with h5py.File(write_exchange(scan, {"exchange/data": None}), "a") as file:
        h5py.h5d.create(file["exchange"].id, b"data", h5py.h5t.NATIVE_UINT16, space, creation)
    assert matches_expected(scan)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "rowsperstrip": 2, "bigtiff": True},
        {"byteorder": ">", "rowsperstrip": 2, "compression": "zlib"},
        {"tile": (16, 32)},
    ],
    ids=["plain", "strips", "deflate", "tiles"],
)
def test_tiff_directory_in_natural_order(tmp_path, matches_expected, options):
    assert matches_expected(write_tiff_directory(tmp_path / "frames [1]", **options), ANGLE_RANGE)


def test_output_inside_the_tiff_directory(tmp_path, matches_expected):
    assert matches_expected(write_tiff_directory(tmp_path), ANGLE_RANGE)


@pytest.mark.parametrize("options", [{"compression": "zlib"}, {"imagej": True, "truncate": True}])
def test_multi_page_tiff_with_patterns_and_an_angle_file(tmp_path, matches_expected, options):
    tifffile.imwrite(tmp_path / "stack.tif", DATA, **options)
    write_tiff_series(tmp_path, "open/{}.tif", FLATS)
    write_tiff_series(tmp_path, "closed{}.tif", DARKS)
    np.savetxt(tmp_path / "angles.txt", DEGREES, header="degrees")
    keys = {"input.flats": "./open", "input.darks": "closed*.tif", "input.angles": "angles.txt"}
    assert matches_expected(tmp_path / "stack.tif", keys, cwd=tmp_path)


def test_overrides_open_an_unknown_layout(tmp_path, scan, matches_expected):
    update_file(scan, {"a/frames": FRAMES, "a/kinds": np.where(IMAGE_KEYS == 1, 3, IMAGE_KEYS)})
    other = update_file(tmp_path / "other.h5", {"beam": FLATS, "turn": np.radians(DEGREES)})
    keys = {"input.data": "/a/frames", "input.image_key": "/a/kinds", "input.angle_unit": "radians"}
    assert matches_expected(
        scan, {**keys, "input.flats": f"{other}::/beam", "input.angles": f"{other}::/turn"}
    )


def test_flats_from_another_keyed_scan_and_darks_from_this_one(tmp_path, scan, matches_expected):
    earlier = write_nxtomo(tmp_path / "earlier.nx", np.concatenate([DARKS + 1, FLATS, DATA]))
    write_nxtomo(scan, np.concatenate([DARKS, FLATS // 2, DATA]))
    assert matches_expected(scan, {"input.flats": f"{earlier}::/entry/{DETECTOR}data"})


@pytest.mark.parametrize("signal", ["transmission", "attenuation"])
def test_normalised_signals_ignore_flats(scan, compute_volume, expected_volume, signal):
    data = compute_attenuation() if signal == "attenuation" else np.exp(-compute_attenuation())
    actual = compute_volume(write_exchange(scan, {"exchange/data": data}), {"input.signal": signal})
    assert compute_relative_error(actual, expected_volume) < 1e-5


def test_without_flats_the_open_beam_is_estimated(scan, compute_volume):
    write_scan(scan, (5000 * np.exp(-ATTENUATION)).astype("f4"), DEGREES)
    actual = compute_volume(scan, {"input.flats": "none", "input.darks": "none"})
    assert compute_relative_error(actual, compute_reference_volume(ATTENUATION)) < 1e-3


def test_an_illuminated_dark_is_excluded(scan, matches_expected):
    assert matches_expected(
        write_exchange(scan, {"exchange/data_dark": np.concatenate([FLATS[:1], DARKS])})
    )


def test_a_file_that_its_writer_holds_open(scan, matches_expected):
    with h5py.File(write_exchange(scan), "a"):
        assert matches_expected(scan)
