"""What inspect reports, and what is refused."""

import resource

import h5py
import numpy as np
import pytest
import tifffile

from support.capabilities import require_capability
from support.files import update_file, write_scan
from support.program import format_flags, run_tomolith
from support.small_scan import (
    ANGLE_COUNT,
    ANGLE_RANGE,
    CENTER,
    COLUMN_COUNT,
    DARKS,
    DATA,
    DEGREES,
    FLATS,
    FRAME_CHUNKS,
    FRAMES,
    IMAGE_KEYS,
    ROW_COUNT,
    add_units,
    get_problems,
    inspect_scan,
    write_exchange,
    write_nxtomo,
    write_tiff_directory,
    write_tiff_series,
    write_virtual_sources,
)

INSTRUMENT = "measurement/instrument/"

TOLERATE_BLANK = {"input.tolerate": "blank_frames"}


@pytest.fixture
def scan(tmp_path):
    return tmp_path / "scan.h5"


@pytest.fixture
def get_refusal(tmp_path):
    """The message with which reconstruct refuses a scan, having written nothing."""

    def run_refused_job(scan, keys=None, **options):
        arguments = ["-i", scan, "-o", tmp_path / "out.h5", "-c", CENTER, *format_flags(keys or {})]
        message = run_tomolith("reconstruct", *arguments, status=2, **options).stderr
        assert not list(tmp_path.glob("out.*"))
        assert message.count("tomolith: ") == 1
        return message

    return run_refused_job


def test_inspect_describes_a_scan(scan):
    report = inspect_scan(write_exchange(scan, dtype=">u2", **FRAME_CHUNKS, compression="gzip"))
    assert (report["layout"], report["problems"], report["energy"]) == ("Data Exchange", [], None)
    assert report["projections"] == {
        "files": [],
        "source": "/exchange/data",
        "frames": ANGLE_COUNT,
        "rows": ROW_COUNT,
        "columns": COLUMN_COUNT,
        "type": "big-endian uint16",
        "storage": f"chunks of 1 x {ROW_COUNT} x {COLUMN_COUNT}, gzip",
    }
    assert (report["flats"]["frames"], report["darks"]["frames"]) == (4, 2)
    angles = [report["angles"][key] for key in ("first", "last", "span", "step")]
    assert angles == pytest.approx([0, 175, 175, 5])
    assert (
        "0 to 175 degrees, in steps of 5, from /exchange/theta"
        in run_tomolith("inspect", scan).stdout
    )


def test_inspect_lists_every_problem_with_the_partial_report(scan):
    report = inspect_scan(write_scan(scan, DATA, None))
    assert report["projections"]["frames"] == ANGLE_COUNT
    for problem, key in zip(report["problems"], ["flats", "darks", "angles"], strict=True):
        assert f"input.{key}" in problem


@pytest.mark.parametrize("layout", ["single", "parts"])
def test_a_volume_given_as_the_scan_is_identified(tmp_path, scan, get_refusal, layout):
    volume = tmp_path / "volume.h5"
    arguments = ["-i", write_exchange(scan), "-o", volume, "-c", CENTER, "--output.layout", layout]
    run_tomolith("reconstruct", *arguments)
    assert "is a reconstructed volume" in get_refusal(volume)
    assert "is a reconstructed volume" in get_problems(volume)
    assert (
        inspect_scan(volume, {"input.data": "/entry/data/data"})["projections"]["frames"]
        == ROW_COUNT
    )


@pytest.mark.parametrize(
    ("changes", "name", "value"),
    [
        (add_units("detection_system/objective/resolution", [1.2], "microns"), "pixel_size", 1.2),
        (add_units("detector/actual_pixel_size_x", 650, "nm"), "pixel_size", 0.65),
        (add_units("detector/actual_pixel_size_x", 2, "µm"), "pixel_size", 2),
        ({"detector/actual_pixel_size_x": 0.65}, "pixel_size", None),
        (add_units("detector/actual_pixel_size_x", -1, "um"), "pixel_size", None),
        (add_units("detector/actual_pixel_size_x", "0.65", "um"), "pixel_size", 0.65),
        (add_units("detector/actual_pixel_size_x", "65bc0d", "um"), "pixel_size", None),
        (add_units("detector/pixel_size", 6.5, "um"), "pixel_size", None),
        (
            {**add_units("camera/pixel_size", 6.5, "um"), "objective/magnification": 10},
            "pixel_size",
            0.65,
        ),
        ({"detector/pixel_size": [0.002] * 3, "camera_motor_stack/x": 0}, "pixel_size", 2),
        ({"monochromator/energy": [np.nan, 24e3], "camera_motor_stack/x": 0}, "energy", 24),
        (add_units("monochromator/energy", 30, "keV"), "energy", 30),
        ({"monochromator/energy": 30}, "energy", None),
        (add_units("detector_motor_stack/detector_z", 0.1, "m"), "distance", 100),
    ],
)
def test_data_exchange_metadata(scan, changes, name, value):
    report = inspect_scan(
        write_exchange(scan, {INSTRUMENT + key: item for key, item in changes.items()})
    )[name]
    assert (report and report["value"]) == pytest.approx(value)


def test_nxtomo_metadata_has_fixed_units_only_from_the_esrf(scan):
    changes = {
        "instrument/detector/x_pixel_size": 6.5,
        "sample/x_pixel_size": 0.65,
        "sample/propagation_distance": 0.2,
        "instrument/beam/incident_energy": 19,
        **add_units("instrument/source/energy", 3, "GeV"),
    }
    names = ["pixel_size", "energy", "distance"]
    assert [inspect_scan(write_nxtomo(scan, changes=changes))[name] for name in names] == [None] * 3
    report = inspect_scan(update_file(scan, {"entry@version": "1.5"}))
    assert [report[name]["value"] for name in names] == pytest.approx([0.65, 19, 200])


def test_job_keys_override_metadata_and_sources_are_printed(tmp_path, scan):
    changes = add_units(INSTRUMENT + "monochromator/energy", 30, "keV")
    write_exchange(scan, changes | add_units(INSTRUMENT + "detector/actual_pixel_size_x", 2, "um"))
    arguments = ["-i", scan, "-o", tmp_path / "out.h5", "-c", CENTER, "--geometry.pixel_size", 3]
    log = run_tomolith("reconstruct", *arguments).stderr
    assert "pixel size 3 um, from geometry.pixel_size" in log
    assert f"energy 30 keV, from /{INSTRUMENT}monochromator/energy" in log


@pytest.mark.parametrize(
    ("theta", "cause"),
    [
        (None, "no angles"),
        (np.where(np.arange(ANGLE_COUNT) == 5, np.nan, DEGREES), "projection 5"),
        (np.zeros(ANGLE_COUNT), "all equal"),
        (DEGREES[1:], "35 angles for 36 projections"),
        (np.append(DEGREES, 180), "37 angles for 36 projections"),
        ("text", "cannot be read as numbers"),
    ],
)
def test_invalid_angles(scan, get_refusal, theta, cause):
    message = get_refusal(write_exchange(scan, {"exchange/theta": theta}))
    assert cause in message
    assert "geometry.angle_range" in message
    assert get_problems(scan, ANGLE_RANGE) == ""


@pytest.mark.parametrize("turns", [0.5, 1])
@pytest.mark.parametrize("start", [0, -1.6, 100])
def test_unlabelled_radians_are_ambiguous_by_their_span(scan, start, turns):
    write_exchange(scan, {"exchange/theta": start + np.radians(DEGREES) * 2 * turns})
    assert "ambiguous" in get_problems(scan)
    assert "input.angle_unit" in get_problems(scan)
    assert inspect_scan(scan, {"input.angle_unit": "radians"})["angles"]["step"] == pytest.approx(
        10 * turns
    )
    update_file(scan, {"exchange/theta@units": "rad"})
    assert get_problems(scan, {"input.tolerate": "inconsistent_views"}) == ""  # of a half turn


def test_angle_labels(scan):
    assert get_problems(write_exchange(scan, {"exchange/theta": DEGREES - 172})) == ""
    assert get_problems(update_file(scan, {"exchange/theta@units": "mm"})) == ""
    assert "input.angle_unit" in get_problems(
        update_file(scan, {"exchange/theta@units": "radians"})
    )
    assert get_problems(scan, {"input.angle_unit": "degrees"}) == ""


@pytest.mark.parametrize(
    ("degrees", "is_complete"),
    [
        (np.arange(0, 170.1, 0.5), True),
        (np.arange(0, 169.6, 0.5), False),
        (np.delete(np.arange(180), np.s_[50:62]), False),
        (np.delete(np.arange(360), np.s_[50:90]), True),
        (np.arange(4) * 45, True),
        (np.arange(9) * 45, True),
        (np.arange(3) * 10, False),
        (np.repeat(np.arange(6) * 30, 3), True),
        (np.arange(20) * 111.246, True),
        (-np.arange(180), True),
    ],
)
def test_missing_wedge(scan, degrees, is_complete):
    write_scan(scan, DATA[np.arange(len(degrees)) % ANGLE_COUNT], degrees, FLATS, DARKS)
    assert get_problems(scan) == "" if is_complete else "missing_angles" in get_problems(scan)
    assert get_problems(scan, {"input.tolerate": "missing_angles"}) == ""


@pytest.mark.parametrize("value", [0, np.nan, DARKS[0]], ids=["zero", "nan", "no beam"])
def test_blank_projections(scan, get_refusal, value):
    data = DATA.astype("f4")
    data[[9, 30]] = value
    message = get_refusal(write_exchange(scan, {"exchange/data": data}), {"input.rows": (0, 1)})
    assert "2 of the 36 projections" in message
    assert "blank_frames" in message
    assert inspect_scan(scan, TOLERATE_BLANK)["projections"]["frames"] == ANGLE_COUNT - 2


def test_partially_dark_frames_are_not_blank(scan):
    data = DATA.copy()
    data[9, 1:] = DARKS[0, 1:]
    assert get_problems(write_exchange(scan, {"exchange/data": data})) == ""


@pytest.mark.parametrize("kind", ["white", "dark"])
def test_blank_flats_and_darks(scan, kind):
    frames = np.concatenate([FLATS if kind == "white" else DARKS, 0 * DARKS[:1]])
    assert "blank_frames" in get_problems(write_exchange(scan, {f"exchange/data_{kind}": frames}))
    assert get_problems(scan, TOLERATE_BLANK) == ""


def test_zero_darks_are_accepted_and_zero_flats_refused(scan):
    assert get_problems(write_exchange(scan, {"exchange/data_dark": 0 * DARKS})) == ""
    assert "input.flats" in get_problems(
        update_file(scan, {"exchange/data_white": 0 * FLATS}), TOLERATE_BLANK
    )


@pytest.mark.parametrize("storage", [FRAME_CHUNKS, {"fillvalue": 77}])
def test_an_interrupted_scan_needs_both_tolerances(scan, storage):
    with h5py.File(write_exchange(scan, {"exchange/data": None}), "a") as file:
        file.create_dataset("exchange/data", DATA.shape, "u2", **storage)[:24] = DATA[:24]
    assert "12 of the 36 projections" in get_problems(scan)
    assert "missing wedge of 65 degrees" in get_problems(scan, TOLERATE_BLANK)
    assert get_problems(scan, {"input.tolerate": "blank_frames,missing_angles"}) == ""


def test_a_writer_that_stopped_within_a_frame_or_between_sinograms(scan):
    data = DATA.copy()
    data[-1, -1] = 0
    assert "1 of the 36 projections" in get_problems(write_exchange(scan, {"exchange/data": data}))
    data[:, -1] = 0
    assert get_problems(write_exchange(scan, {"exchange/data": data})) == ""
    update_file(scan, {"exchange/data": data.swapaxes(0, 1), "exchange/data@axes": "y:theta:x"})
    assert "last sinogram" in get_problems(scan)
    assert get_problems(scan, TOLERATE_BLANK) == ""


def test_files_that_cannot_be_opened(tmp_path, scan, get_refusal):
    assert "No such file" in get_refusal(scan)
    scan.write_text("angles,counts\n" * 100)
    assert "not an HDF5 file" in get_refusal(scan)
    content = write_exchange(scan).read_bytes()
    scan.write_bytes(content[:9000])
    assert f"truncated: it has 9000 of its {len(content)} bytes" in get_refusal(scan, ranks=2)
    assert "truncated" in run_tomolith("inspect", scan, status=2).stderr


def test_mismatched_shapes(scan, get_refusal):
    message = get_refusal(write_exchange(scan, {"exchange/data_white": FLATS[:, :, 1:]}))
    assert "5 x 47" in message
    assert "5 x 48" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"exchange/data": np.zeros(5)}, "1 dimensions"),
        ({"exchange/data": np.zeros(DATA.shape, "c8")}, "not integers or floats"),
        ({"exchange/data": DATA[:0]}, "no projections"),
        ({"exchange/data@axes": "x:y:theta"}, "axes"),
        ({"exchange/data": None, "odd/place": DATA}, "/odd/place (36 x 5 x 48)"),
        ({"exchange/data": h5py.ExternalLink("gone.h5", "/frames")}, "gone.h5::/frames"),
        ({"exchange1/data": DATA}, "input.entry: /exchange, /exchange1"),
    ],
)
def test_unusable_projections(scan, changes, cause):
    assert cause in get_problems(write_exchange(scan, changes))


def test_entries_and_keys(tmp_path, scan):
    write_nxtomo(tmp_path / "other.nx", keys=IMAGE_KEYS[1:], entry="b")
    update_file(
        write_nxtomo(scan, keys=IMAGE_KEYS + 5, entry="a"),
        {"b": h5py.ExternalLink("other.nx", "/b")},
    )
    assert "input.entry: /a, /b" in get_problems(scan)
    assert "has no scan c" in get_problems(scan, {"input.entry": "c"})
    assert "image key 7" in get_problems(scan, {"input.entry": "/a/"})
    assert "41 image keys for 42 frames" in get_problems(scan, {"input.entry": "b"})


@pytest.mark.parametrize("damage", ["missing", "truncated", "no dataset", "narrow"])
def test_a_bad_virtual_source_is_named(tmp_path, scan, get_refusal, damage):
    write_nxtomo(scan, write_virtual_sources(tmp_path))
    source = tmp_path / "raw" / "writer1.h5"
    if damage == "missing":
        source.unlink()
    elif damage == "truncated":
        source.write_bytes(source.read_bytes()[:3000])
    else:
        update_file(source, {"frames": FRAMES[1::3, :, 1:] if damage == "narrow" else None})
    assert "writer1.h5" in get_refusal(scan, TOLERATE_BLANK)


def test_frames_outside_every_virtual_source(tmp_path, scan):
    update_file(tmp_path / "raw.h5", {"frames": FRAMES[:-1]})
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    layout[:-1] = h5py.VirtualSource("raw.h5", "frames", FRAMES[:-1].shape)
    assert "1 of the 36 projections" in get_problems(write_nxtomo(scan, layout))


def test_a_virtual_dataset_that_maps_itself(scan):
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    layout[:] = h5py.VirtualSource(".", "exchange/data", DATA.shape)
    assert "nested" in get_problems(write_exchange(scan, {"exchange/data": layout}))


def test_an_unavailable_filter_is_named_also_behind_a_virtual_dataset(tmp_path, scan):
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        storage = {"compression": 32019, "allow_unknown_filter": True}
        layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
        layout[:] = h5py.VirtualSource(file.create_dataset("d", FRAMES.shape, "u2", **storage))
    assert "filter 32019" in get_problems(write_nxtomo(scan, layout))


@pytest.mark.parametrize("storage", [{"compression": "gzip"}, {"fletcher32": True}])
def test_a_damaged_chunk_is_named(scan, get_refusal, storage):
    with h5py.File(write_exchange(scan, **FRAME_CHUNKS, **storage), "a") as file:
        data = file["exchange/data"].id
        chunk = bytearray(data.read_direct_chunk((30, 0, 0))[1])
        chunk[100] ^= 0x10
        data.write_direct_chunk((30, 0, 0), bytes(chunk))
    message = get_refusal(scan, {"input.read": "each"}, ranks=2)
    assert "/exchange/data, at (30, 0, 0): it is damaged" in message


def test_a_read_that_fails_during_the_scatter_ends_all_ranks(scan, get_refusal):
    with h5py.File(write_exchange(scan, {"exchange/data": None}), "a") as file:
        data = file.create_dataset("exchange/data", DATA.shape, "u2", chunks=(1, 1, COLUMN_COUNT))
        for row in (0, 1, 3, 4):
            data[:, row] = DATA[:, row]
    assert "never written" in get_refusal(scan, {"device.batch": 1}, ranks=3)


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((10**9, 2048, 2048), (1, 64, 64)),
        ((100, 10**9, 2048), (1, 64, 64)),
        ((100, 2048, 10**12), (1, 64, 64)),
        ((10**4, 30000, 30000), (1, 8, 8)),
        ((10**6, 30000, 30000), (1, 30000, 30000)),
        ((10**4, 30000, 30000), None),
    ],
)
def test_oversized_datasets_are_refused_under_a_memory_limit(scan, shape, chunks):
    require_capability("unsanitized")  # shadow memory exceeds the limit

    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    with h5py.File(scan, "w") as file:
        for name in ("data", "data_white", "data_dark"):
            file.create_dataset(f"exchange/{name}", shape, "u2", chunks=chunks)
        file.create_dataset("exchange/theta", (10**12,), "f8", chunks=(100,))
    problems = get_problems(scan, preexec_fn=limit_address_space)
    assert "declares" in problems
    assert "out of host memory" not in problems


def test_tiff_directory_with_a_missing_frame(tmp_path):
    (write_tiff_directory(tmp_path) / "white_oak_tomo_7.tif").unlink()
    assert "1 of the 36 projections" in get_problems(tmp_path, ANGLE_RANGE)
    assert inspect_scan(tmp_path, ANGLE_RANGE | TOLERATE_BLANK)["angles"]["step"] == pytest.approx(
        5
    )


@pytest.mark.parametrize("other", ["white_oak_again_{}.tif", "white_oak_tomo2_{}.tif"])
def test_tiff_directory_with_two_series(tmp_path, other):
    write_tiff_series(tmp_path, "white_oak_tomo1_{}.tif", DATA)
    write_tiff_series(tmp_path, other, DATA[:3])
    assert "several series" in get_problems(tmp_path, ANGLE_RANGE)
    keys = {"input.data": tmp_path / "*tomo1*", "input.signal": "transmission"}
    assert inspect_scan(tmp_path, ANGLE_RANGE | keys)["projections"]["frames"] == ANGLE_COUNT


@pytest.mark.parametrize("cause", ["truncated", "grey", "4 x 48", "not TIFF", "limits"])
def test_a_bad_tiff_frame_is_named(tmp_path, cause):
    frame = write_tiff_directory(tmp_path) / "white_oak_tomo_7.tif"
    content = frame.read_bytes()
    if cause == "grey":
        tifffile.imwrite(frame, np.zeros((ROW_COUNT, COLUMN_COUNT, 3), "u1"))
    elif cause == "4 x 48":
        tifffile.imwrite(frame, DATA[0, 1:])
    elif cause == "limits":
        tifffile.imwrite(frame, np.ones((1, 40000), "u2"))
    else:
        frame.write_bytes(content[:-100] if cause == "truncated" else bytes(100))
    problems = get_problems(tmp_path, ANGLE_RANGE)
    assert frame.name in problems
    assert cause in problems


def test_a_dataset_in_a_later_format_is_not_reported_missing(scan, get_refusal):
    with h5py.File(write_exchange(scan), "r") as file:
        address = file["exchange/data"].id.get_offset().to_bytes(8, "little")
    contiguous_layout = b"\x01" + address
    scan.write_bytes(
        scan.read_bytes().replace(b"\x03" + contiguous_layout, b"\x63" + contiguous_layout)
    )
    assert "/exchange/data is damaged, or needs a later HDF5" in get_refusal(scan)
