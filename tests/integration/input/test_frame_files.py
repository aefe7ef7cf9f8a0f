"""Directories of TIFF, FITS and EDF frames give the scan's volume, or a refusal with its key."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import tifffile

from reference.metrics import compute_relative_error
from support.files import write_scan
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
    ROW_COUNT,
    UNNORMALIZED,
    get_problems,
    inspect_scan,
    write_exchange,
    write_tiff_series,
)

STACKS = {"proj": DATA, "flat": FLATS, "dark": DARKS}
DEFAULT_NAMES = ("proj_{:04}.tif", "flat_{:04}.tif", "dark_{:04}.tif")
ATTENUATION_KEYS = {**ANGLE_RANGE, "input.signal": "attenuation"}


@pytest.fixture(scope="module")
def expected_volume(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    scan = write_exchange(directory / "scan.h5")
    return reconstruct_volume(scan, directory / "out.h5", CENTER, UNNORMALIZED)


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "scan").mkdir()
    return tmp_path / "scan"


def reconstruct_scan(scan, keys=ANGLE_RANGE):
    output = scan.with_name(scan.stem + "_out.h5")
    return reconstruct_volume(scan, output, CENTER, {**UNNORMALIZED, **(keys or {})})


def get_frame_problems(scan, keys=ANGLE_RANGE):
    return get_problems(scan, keys)


def write_tiff_scan(scan, names=DEFAULT_NAMES, **options):
    for name, frames in zip(names, STACKS.values(), strict=True):
        write_tiff_series(scan, name, frames, **options)


def test_oversized_tiff_tile_is_refused(scan):
    write_tiff_scan(scan, tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(scan / "proj_0000.tif", mode="r+") as file:
        file.pages.first.tags["TileLength"].overwrite(1 << 27)
    assert "proj_0000.tif is damaged: it declares tiles of 134217728 x 16" in get_frame_problems(
        scan
    )


def encode_fits_unit(pixels, **extra_cards):
    cards = {"XTENSION": "'IMAGE   '"} if "PCOUNT" in extra_cards else {"SIMPLE": "T"}
    cards["BITPIX"] = str(8 * pixels.itemsize * (-1 if pixels.dtype.kind == "f" else 1))
    lengths = pixels.shape[::-1] if pixels.size else ()
    cards["NAXIS"] = str(len(lengths))
    cards |= {f"NAXIS{axis}": str(length) for axis, length in enumerate(lengths, 1)} | extra_cards
    lines = [
        f"{key:8}= {value:{'<' if key == 'XTENSION' else '>'}20}".ljust(80)
        for key, value in cards.items()
    ]
    data = pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    return ("".join(lines) + "END").ljust(2880).encode() + data + bytes(-len(data) % 2880)


def encode_edf_block(pixels, header_bytes=1024, **changes):
    types = {"u2": "UnsignedShort", "f4": "FloatValue", "i4": "SignedInteger"}
    statements = {
        "HeaderID": "EH:000001:000000:000000",
        "ByteOrder": "HighByteFirst" if pixels.dtype.byteorder == ">" else "LowByteFirst",
        "DataType": types[pixels.dtype.str[1:]],
        "Dim_1": pixels.shape[1],
        "Dim_2": pixels.shape[0],
        "Size": pixels.nbytes,
        **changes,
    }
    text = "{\n" + "".join(f"{key} = {value} ;\n" for key, value in statements.items())
    return (text.ljust(header_bytes - 2) + "}\n").encode() + pixels.tobytes()


@pytest.mark.parametrize(
    "names",
    [
        ("tiffs/raw_{}.tiff", "flat_{}.tiff", "dark_{}.tiff"),
        ("Sample/i_{}.tif", "OpenBeam/i_{}.tif", "DarkCurrent/i_{}.tif"),
        ("raw/x_{}.tif", "raw/x_open_beam_{}.tif", "raw/x_dark_{}.tif"),
    ],
)
def test_inspect_lists_the_files_of_each_stack(scan, names):
    write_tiff_scan(scan, names)
    write_tiff_series(scan, "flat_corrected/proj_{}.tif", DATA[:2])
    report, text = (
        inspect_scan(scan, ANGLE_RANGE),
        run_tomolith("inspect", scan, *format_flags(ANGLE_RANGE)).stdout,
    )
    assert report["problems"] == []
    stacks = zip(("projections", "flats", "darks"), names, STACKS.values(), strict=True)
    for stack, name, frames in stacks:
        first, last = (str(scan / name.format(index)) for index in (0, len(frames) - 1))
        assert report[stack]["files"] == [{"first": first, "last": last, "frames": len(frames)}]
        assert f"{len(frames)} in {first} to {last}\n" in text
    first, last = (str(scan / names[0].format(index)) for index in (0, ANGLE_COUNT - 1))
    assert report["angle_files"] == {"first": first, "last": last}
    assert f" 0 for {first}\n" in text
    assert f" 175 for {last}\n" in text


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("flats_old/flat_{:04}.tif", "input.flats"),
        ("flat_50ms_{:04}.tif", "input.flats"),
        ("dark_long_{:04}.tif", "input.darks"),
    ],
)
def test_several_reference_series_are_refused_until_one_is_named(scan, name, key):
    write_tiff_scan(scan)
    write_tiff_series(scan, name, FLATS)
    assert f"name one with {key}" in get_frame_problems(scan)
    assert get_frame_problems(scan, {**ANGLE_RANGE, key: scan / f"{key[6:-1]}_0*.tif"}) == ""


def test_few_frames_beside_a_projection_directory_are_refused(scan):
    write_tiff_scan(scan, ("tomo/f_{}.tif", "flats/f_{}.tif", "darks/f_{}.tif"))
    write_tiff_series(scan, "test_{}.tif", DATA[:4])
    assert "name one with input.data" in get_frame_problems(scan)


def test_flat_series_that_differ_in_a_number_are_refused(scan):
    write_tiff_scan(scan, ("proj_{}.tif", "flat_20ms_{}.tif", "dark_{}.tif"))
    write_tiff_series(scan, "flat_50ms_{}.tif", FLATS, len(FLATS))
    assert "name one with input.flats" in get_frame_problems(scan)


@pytest.mark.parametrize("second_name", ["flats2/f_{}.tif", "flats2_{}.tif"])
def test_flats2_follow_the_projections(scan, second_name):
    write_tiff_scan(scan, ("tomo/f_{}.tif", "flats/f_{}.tif", "darks/f_{}.tif"))
    write_tiff_series(scan, second_name, FLATS)
    flats = inspect_scan(scan, ANGLE_RANGE)["flats"]
    assert (flats["groups"], flats["frames"]) == (2, 2 * len(FLATS))


@pytest.mark.parametrize("pattern", [None, "proj_*"])
@pytest.mark.parametrize("name", ["proj_7.tif", "proj_0007 (copy).tif", "proj_0007.tiff"])
def test_duplicate_frames_are_refused(scan, name, pattern):
    write_tiff_scan(scan)
    tifffile.imwrite(scan / name, DATA[0])
    problems = get_frame_problems(
        scan, ANGLE_RANGE | ({"input.data": scan / pattern} if pattern else {})
    )
    assert name in problems
    assert "input.data" in problems


@pytest.mark.parametrize("pattern", [None, "proj_*"])
def test_alignment_frames_are_ignored(scan, pattern):
    write_tiff_scan(scan)
    paths = [scan / name for name in ("proj_180deg.tif", "proj_align_0.tif")]
    for path in paths:
        tifffile.imwrite(path, DATA[0])
    report = inspect_scan(scan, ANGLE_RANGE | ({"input.data": scan / pattern} if pattern else {}))
    assert report["problems"] == []
    assert report["projections"]["frames"] == ANGLE_COUNT
    assert report["ignored_files"] == list(map(str, paths))


def test_running_index_after_an_angle_orders_the_frames(scan, tmp_path, expected_volume):
    order = np.arange(ANGLE_COUNT) * 13 % ANGLE_COUNT
    write_tiff_series(scan, "ob_{}.tif", FLATS)
    write_tiff_series(scan, "df_{}.tif", DARKS)
    for index, source in enumerate(order):
        tifffile.imwrite(scan / f"rock_{DEGREES[source]:03.0f}_000_{index:04}.tif", DATA[source])
    np.savetxt(tmp_path / "angles.txt", DEGREES[order])
    volume = reconstruct_scan(scan, {"input.angles": tmp_path / "angles.txt"})
    assert compute_relative_error(volume, expected_volume) < 1e-3
    assert "input.angles" in get_frame_problems(scan)
    tifffile.imwrite(scan / "rock_001_000_0007.tif", DATA[0])
    assert "same frame number" in get_frame_problems(scan)


def test_running_index_orders_signed_angles(scan):
    names = [f"p_{90 - 5 * index}_{index}.tif" for index in range(ANGLE_COUNT)]
    for name, frame in zip(names, DATA, strict=True):
        tifffile.imwrite(scan / name, frame)
    report = inspect_scan(scan, ATTENUATION_KEYS)
    assert report["problems"] == []
    assert report["angle_files"] == {"first": str(scan / names[0]), "last": str(scan / names[-1])}


def test_mantid_export_is_rescaled_and_its_json_identifies_the_scan(scan, expected_volume):
    for name, frames in STACKS.items():
        low, high = float(frames.min()), float(frames.max())
        levels = np.rint(np.interp(frames, (low, high), (0, 65535))).astype("u2")
        write_tiff_series(scan, f"{name}/x_{{:06}}.tif", levels)
        record = {"rescaled": {"offset": str(low), "slope": high / 65536}, "sinograms": False}
        (scan / name / "x.json").write_text(json.dumps(record))
    assert compute_relative_error(reconstruct_scan(scan), expected_volume) < 1e-3
    (scan / "dark/x.json").write_text('{"rescaled": {"offset": 0, "slope": 1e-5}}')
    output = scan.with_name("scan_out.h5")
    rerun = run_tomolith(
        "reconstruct",
        "-i",
        scan,
        "-o",
        output,
        "-c",
        CENTER,
        *format_flags(ANGLE_RANGE | UNNORMALIZED),
        status=2,
    )
    assert "input" in rerun.stderr
    (scan / "dark/x.json").write_text('{"rescaled": {"offset": 0, "slo')
    assert "x.json has no valid rescaled.slope" in get_frame_problems(scan)


def test_each_page_has_its_own_orientation_and_photometric(scan, expected_volume):
    # TIFF 6.0, tag 274: the sides of the image at which stored row 0 and column 0 lie.
    store: dict[int, Callable[[Any], Any]] = {
        1: lambda image: image,
        2: np.fliplr,
        3: lambda image: np.rot90(image, 2),
        4: np.flipud,
        5: np.transpose,
        6: np.rot90,
        7: lambda image: np.rot90(image, 2).T,
        8: lambda image: np.rot90(image, -1),
    }
    write_tiff_scan(scan)
    for index, frame in enumerate(DATA):
        orientation, inverted = index % 8 + 1, index % 3 == 0
        tifffile.imwrite(
            scan / f"proj_{index:04}.tif",
            store[orientation](65535 - frame if inverted else frame),
            photometric="miniswhite" if inverted else "minisblack",
            extratags=[(274, "H", 1, orientation, False)],
        )
    assert np.array_equal(reconstruct_scan(scan), expected_volume)


@pytest.mark.parametrize("options", [{"bigtiff": True, "byteorder": ">"}, {"byteorder": "<"}])
def test_compressed_stack_of_sinograms(scan, expected_volume, options):
    path = scan / "sinograms.tif"
    pages = DATA.swapaxes(0, 1)
    tifffile.imwrite(path, pages, photometric="minisblack", compression="zlib", **options)
    write_tiff_series(scan, "flat_{}.tif", FLATS)
    write_tiff_series(scan, "dark_{}.tif", DARKS)
    keys = {**ANGLE_RANGE, "input.flats": scan / "flat_*", "input.darks": scan / "dark_*"}
    assert "input.pages" in get_frame_problems(path, keys)
    volume = reconstruct_scan(path, {**keys, "input.pages": "sinograms", "input.rows": (1, 4)})
    assert np.array_equal(volume, expected_volume[1:4])


def test_unlabelled_sinograms_are_detected(scan, tmp_path):
    attenuation = ATTENUATION.astype("f4")
    write_tiff_series(scan, "x_{}.tif", attenuation.swapaxes(0, 1))
    assert "look like sinograms" in get_frame_problems(scan, ATTENUATION_KEYS)
    assert (
        get_frame_problems(scan, {**ATTENUATION_KEYS, "input.pages": "projections"}).count("sino")
        == 0
    )
    (scan / "x.json").write_text('{"sinograms": true}')
    expected = reconstruct_scan(write_scan(tmp_path / "a.h5", attenuation, None), ATTENUATION_KEYS)
    assert np.array_equal(reconstruct_scan(scan, ATTENUATION_KEYS), expected)


def test_uniform_sample_in_a_decaying_beam_is_not_misread_as_sinograms(scan):
    noise = np.random.default_rng(1).normal(0, 1e-3, (ANGLE_COUNT, 32, COLUMN_COUNT))
    frames = ATTENUATION[:, :1] + np.linspace(0, 0.3, ANGLE_COUNT)[:, None, None] + noise
    write_tiff_series(scan, "x_{}.tif", frames.astype("f4"))
    assert get_frame_problems(scan, ATTENUATION_KEYS) == ""


def test_fits_frames_cubes_and_extensions(scan, expected_volume):
    for index, frame in enumerate(DATA):
        pixels = (frame.astype("i4") - 32768).astype("i2")
        (scan / f"wood[1]_{index}.fits").write_bytes(encode_fits_unit(pixels, BZERO="32768"))
    (scan / "ob.fit").write_bytes(encode_fits_unit(2 * FLATS.astype("i2"), BSCALE="0.5"))
    primary = encode_fits_unit(np.zeros(0, "u1"), EXTEND="T")
    extension = encode_fits_unit(DARKS.astype("f4"), PCOUNT="0", GCOUNT="1")
    (scan / "dc.fts").write_bytes(primary + extension)
    tifffile.imwrite(scan / "preview.tif", DATA[0])
    assert inspect_scan(scan, ANGLE_RANGE)["layout"] == "FITS"
    assert np.array_equal(reconstruct_scan(scan), expected_volume)
    (scan / "dc.fts").write_bytes(primary + extension + extension)
    assert "dc.fts has several image extensions" in get_frame_problems(scan)


def test_esrf_directory(scan, expected_volume):
    for index, frame in enumerate([*DATA, DATA[0], DATA[9]]):
        (scan / f"rock_{index:04}.edf").write_bytes(encode_edf_block(frame.astype(">u2")))
    (scan / "rock_.info").write_text(f"Energy= 19\nTOMO_N=     {ANGLE_COUNT}\nDARK_N= 2\n")
    for position in 0, ANGLE_COUNT:
        for index, frame in enumerate(FLATS):
            (scan / f"ref{index:04}_{position:04}.edf").write_bytes(encode_edf_block(frame))
    (scan / "darkend0000.edf").write_bytes(encode_edf_block(DARKS.sum(0, "i4")))
    assert "input.darks" in get_frame_problems(scan)
    (scan / "dark.edf").write_bytes(b"".join(encode_edf_block(dark, 8192) for dark in DARKS))
    flats = inspect_scan(scan, ANGLE_RANGE)["flats"]
    assert (flats["groups"], flats["frames"]) == (2, 2 * len(FLATS))
    for position in 0, ANGLE_COUNT:
        (scan / f"refHST{position:04}.edf").write_bytes(encode_edf_block(FLATS.mean(0, "f4")))
    report = inspect_scan(scan, ANGLE_RANGE)
    assert (report["layout"], report["flats"]["groups"], report["flats"]["frames"]) == ("EDF", 2, 2)
    assert report["angle_files"]["last"] == str(scan / f"rock_{ANGLE_COUNT - 1:04}.edf")
    assert compute_relative_error(reconstruct_scan(scan), expected_volume) < 1e-5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.edf", encode_edf_block(DATA[0], DataType="QuadrupleValue"), "QuadrupleValue"),
        ("x.edf", encode_edf_block(DATA[0], Compression="Gzip"), "Gzip"),
        ("x.edf", encode_edf_block(DATA[0], Dim_1="-4"), "Dim_1"),
        ("x.edf", encode_edf_block(DATA[0], Dim_2=2**63), "does not match"),
        ("x.edf", encode_edf_block(DATA[0])[:-1], "truncated"),
        ("x.edf", b"", "not EDF"),
        ("x.fits", encode_fits_unit(DATA.astype("i2"))[:-4000], "truncated"),
        ("x.fits", bytes(2880), "not FITS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_named_with_its_cause(scan, name, content, message):
    (scan / name).write_bytes(content)
    problems = get_frame_problems(scan / name, ATTENUATION_KEYS)
    assert name in problems
    assert message in problems


def test_unsupported_sample_type_is_named(scan):
    tifffile.imwrite(scan / "x.tif", np.zeros((ROW_COUNT, COLUMN_COUNT), "c8"))
    assert "64-bit complex float" in get_frame_problems(scan / "x.tif", ATTENUATION_KEYS)
    path = write_scan(scan / "x.h5", DATA.astype("c8"), DEGREES)
    assert "64-bit compound or complex" in get_frame_problems(path, ATTENUATION_KEYS)
