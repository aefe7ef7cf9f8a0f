"""Names that are not UTF-8, output extensions, and the service's job and input files."""

import base64
import json
import os
import subprocess

import h5py
import numpy as np
import pytest

from support.files import read_volume
from support.program import TIMEOUT_SECONDS, find_program, run_tomolith
from support.service import run_service, wait_for_result
from support.small_scan import CENTER, DATA, DEGREES, write_exchange, write_tiff_directory

LATIN1_STEM = os.fsdecode(b"caf\xe9")
MANIFEST_PATH = "/entry/reconstruction/stamp"


def capture_bytes(*arguments, **options):
    """The program's standard output, without decoding."""
    return subprocess.check_output(
        [find_program(), *map(str, arguments)], timeout=TIMEOUT_SECONDS, **options
    )


def assert_encoded_path(document, name, path):
    assert document[name] == os.fsencode(path).decode(errors="replace")
    assert base64.b64decode(document[f"{name}_base64"]) == os.fsencode(path)


def test_inspect_prints_utf8(tmp_path):
    scan = write_exchange(tmp_path / f"{LATIN1_STEM}_é.h5")
    command = ["inspect", scan, "--json", "--input.angles", f"{scan}::/absent"]
    report = json.loads(capture_bytes(*command).decode())
    assert_encoded_path(report, "file", scan)
    assert "caf\ufffd_é" in report["problems"][0]


def test_manifest_is_utf8_and_locates_its_parts(tmp_path):
    output = tmp_path / f"{LATIN1_STEM}.h5"
    job = ["-i", write_exchange(tmp_path / "scan.h5"), "-o", output, "-c", CENTER]
    job += ["--output.layout", "parts"]
    run_tomolith("reconstruct", *job)
    with h5py.File(output) as file:
        manifest = json.loads(file[MANIFEST_PATH][()].decode())
    (parts,) = (path for path in tmp_path.iterdir() if path.is_dir())
    assert_encoded_path(manifest, "parts_folder", parts.name)
    assert run_tomolith("status", *job).stdout.splitlines()[1].startswith("complete")

    # Earlier versions stored the bytes as they are.
    del manifest["parts_folder_base64"]
    text = json.dumps({**manifest, "parts_folder": parts.name}, ensure_ascii=False)
    with h5py.File(output, "a") as file:
        del file[MANIFEST_PATH]
        file[MANIFEST_PATH] = os.fsencode(text)
    assert run_tomolith("status", *job).stdout.splitlines()[1].startswith("complete")


@pytest.mark.parametrize(
    ("command", "name", "extension"),
    [
        ("reconstruct", "volume.RAW", ".raw"),
        ("reconstruct", "volume.nii.gz", ".gz"),
        ("reconstruct --output.format tiff", "volume.zarr/", ".zarr"),
        ("sweep", "slices.png", ".png"),
        ("submit spool", "volume.mrc", ".mrc"),
        ("phantom", "phantom.edf", ".edf"),
        ("phantom", "phantom.tif", ".tif"),
    ],
)
def test_extension_of_another_format_is_refused(tmp_path, command, name, extension):
    scan = write_exchange(tmp_path / "scan.h5")
    job = [] if command == "phantom" else ["-i", scan, "-c", CENTER]
    assert (
        extension in run_tomolith(*command.split(), *job, "-o", name, cwd=tmp_path, status=2).stderr
    )
    assert list(tmp_path.iterdir()) == [scan]


@pytest.mark.parametrize("name", ["volume.nxs", "sample_0.5mm", "scan.raw.h5", "draw"])
def test_other_output_names_are_accepted(tmp_path, name):
    job = ["-i", write_exchange(tmp_path / "scan.h5"), "-c", CENTER, "-o", tmp_path / name]
    assert run_tomolith("status", *job).stdout.splitlines()[1].startswith("new")


def test_service_fails_jobs_that_read_a_pipe_and_runs_yml_files(tmp_path):
    spool, pipe = tmp_path / "spool", tmp_path / "pipe.h5"
    spool.mkdir()
    os.mkfifo(pipe)
    scan = write_exchange(tmp_path / "scan.h5")
    frames = write_tiff_directory(tmp_path / "frames")
    (frames / "white_oak_tomo_7.tif").unlink()
    os.mkfifo(frames / "white_oak_tomo_7.tif")
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    layout[:] = h5py.VirtualSource(pipe.name, "frames", DATA.shape)
    link = h5py.ExternalLink(pipe.name, "frames")
    jobs = {
        "scan": {"input.file": pipe},
        "angles": {"input.angles": pipe},
        "keys": {"input.image_key": pipe},
        "shifts": {"geometry.shifts": pipe},
        "flats": {"input.flats": f"{pipe}::/flats"},
        "frame": {"input.file": frames, "geometry.angle_range": [0, 175]},
        "link": {"input.file": write_exchange(tmp_path / "link.h5", {"exchange/data": link})},
        "virtual": {
            "input.file": write_exchange(tmp_path / "virtual.h5", {"exchange/data": layout})
        },
    }
    for name, keys in {**jobs, "valid": {}}.items():
        job = {"input.file": scan, "geometry.center": CENTER, "output.file": f"../{name}_rec.h5"}
        (spool / f"{name}.yml").write_text(json.dumps(job | keys, default=str))

    output = tmp_path / f"{LATIN1_STEM}.h5"
    with run_service(spool):
        for name in jobs:
            result = wait_for_result(spool, "failed", f"{name}.yml")
            assert result["exit_status"] == 2
            assert "not a regular file" in result["error"], name
        assert wait_for_result(spool, "done", "valid.yml")["output"] == str(
            tmp_path / "valid_rec.h5"
        )
        command = ["submit", spool, "-i", scan, "-c", CENTER, "-o", output, "--wait"]
        assert capture_bytes(*command) == os.fsencode(output) + b"\n"
    (result_path,) = spool.glob("done/scan-*.json")
    assert_encoded_path(json.loads(result_path.read_text("utf-8")), "output", output)
    assert np.array_equal(read_volume(output), read_volume(tmp_path / "valid_rec.h5"))
    assert (
        "input.angles"
        in run_tomolith("submit", spool, "-i", scan, "--input.angles", pipe, status=2).stderr
    )


def test_angles_from_a_pipe_outside_the_service(tmp_path):
    scan = write_exchange(tmp_path / "scan.h5", {"exchange/theta": None})
    command = ["inspect", scan, "--json", "--input.angles", "/dev/stdin"]
    report = json.loads(capture_bytes(*command, input=" ".join(map(str, DEGREES)).encode()))
    assert report["angles"]["last"] == pytest.approx(DEGREES[-1])
