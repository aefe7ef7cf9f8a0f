"""Each failure gives one message with its cause and the right status, and changes no file."""

import os

import h5py
import numpy as np
import pytest

from support.files import write_scan
from support.program import run_tomolith

FRAMES = np.full((40, 4, 70), 900, np.uint16)
DEGREES = np.arange(40) * 4.5


def write_constant_scan(path, degrees=DEGREES, flats=FRAMES[:2] + 100):
    return write_scan(path, FRAMES, degrees, flats, darks=FRAMES[:2] // 100)


@pytest.fixture(params=[None, 3], ids=["alone", "mpirun"])
def assert_refused(request, tmp_path):
    def read_contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def check_refusal(*causes, output="out.h5", center=34.5, status=2, env=None):
        before = read_contents()
        arguments = ["-i", "scan.h5", "-o", output, "-c", center]
        arguments += ["--output.overwrite", "true"] if output != "out.h5" else []
        result = run_tomolith(
            "reconstruct", *arguments, status=status, ranks=request.param, cwd=tmp_path, env=env
        )
        messages = [
            line
            for line in result.stderr.splitlines()
            if line.startswith("tomolith: ") and not line.startswith("tomolith: warning")
        ]
        assert len(messages) == 1, result.stderr
        for cause in causes:
            assert cause in messages[0].replace(str(tmp_path), "")
        assert "HDF5-DIAG" not in result.stderr and not result.stdout
        assert read_contents() == before

    return check_refusal


def test_missing_file(assert_refused):
    assert_refused("scan.h5", "No such file")


@pytest.mark.parametrize("kept_fraction", [0.5, 0.999])
def test_truncated_file(tmp_path, assert_refused, kept_fraction):
    scan = write_constant_scan(tmp_path / "scan.h5")
    os.truncate(scan, int(scan.stat().st_size * kept_fraction))
    assert_refused("scan.h5", "truncated")


def test_damaged_object_header_prints_only_the_error(tmp_path):
    scan = tmp_path / "scan.h5"
    with h5py.File(scan, "w", libver="latest") as file:
        file["exchange/data"] = FRAMES
    content = bytearray(scan.read_bytes())
    content[content.rindex(b"OHDR") + 12] ^= 0xFF
    scan.write_bytes(content)
    result = run_tomolith("reconstruct", "-i", scan, "-o", tmp_path / "out.h5", status=2)
    assert len(result.stderr.splitlines()) == 1, result.stderr


def test_not_hdf5(tmp_path, assert_refused):
    (tmp_path / "scan.h5").write_text("sample 7, second try\n" * 100)
    assert_refused("scan.h5", "not an HDF5")


def test_flats_of_another_shape(tmp_path, assert_refused):
    write_constant_scan(tmp_path / "scan.h5", flats=FRAMES[:2, :, :64])
    assert_refused("data_white", "64", "70")


def test_too_few_angles(tmp_path, assert_refused):
    write_constant_scan(tmp_path / "scan.h5", degrees=DEGREES[:33])
    assert_refused("theta", "33", "40")


@pytest.mark.parametrize("center", [-3, 75])
def test_center_off_the_detector(tmp_path, assert_refused, center):
    write_constant_scan(tmp_path / "scan.h5")
    assert_refused("geometry.center", str(center), center=center)


def test_output_of_another_job(tmp_path, assert_refused):
    scan = write_constant_scan(tmp_path / "scan.h5")
    run_tomolith("reconstruct", "-i", scan, "-o", tmp_path / "out.h5", "-c", 30)
    assert_refused("out.h5", "output.overwrite")


def test_output_of_another_program(tmp_path, assert_refused):
    write_constant_scan(tmp_path / "scan.h5")
    write_constant_scan(tmp_path / "other.h5")
    assert_refused("other.h5", "tomolith", output="other.h5")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_output_that_is_the_input(tmp_path, assert_refused, link):
    link(write_constant_scan(tmp_path / "scan.h5"), tmp_path / "alias.h5")
    assert_refused("alias.h5", "input", output="alias.h5")


def test_no_opencl_device(tmp_path, assert_refused):
    write_constant_scan(tmp_path / "scan.h5")
    (tmp_path / "vendors").mkdir()
    environment = {"OCL_ICD_VENDORS": tmp_path / "vendors", "OCL_ICD_FILENAMES": ""}
    assert_refused("no OpenCL device", status=1, env=environment)
