"""configure names a dependency that is missing or unsuitable; the program needs no $HOME."""

import shutil
import subprocess

from support.capabilities import require_capability
from support.program import ROOT, TIMEOUT_SECONDS, run_tomolith


def run_failing_configure(directory, *arguments):
    require_capability("configure")
    # A copy, because a source directory that holds a build cannot be configured from elsewhere.
    for name in "build-aux", "src/cli":
        shutil.copytree(ROOT / name, directory / name)
    command = [
        shutil.copy(ROOT / "configure", directory),
        "--disable-dependency-tracking",
        *arguments,
    ]
    result = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode != 0
    return result.stderr


def test_names_the_missing_package(tmp_path):
    assert "Install libclfft-dev" in run_failing_configure(tmp_path, "CLFFT_LIBS=-lnowhere")


def test_refuses_an_old_compiler(tmp_path):
    version_header = tmp_path / "older.h"
    version_header.write_text(
        "#ifdef __clang__\n#undef __clang_major__\n#define __clang_major__ 18\n"
        "#else\n#undef __GNUC__\n#define __GNUC__ 15\n#endif\n"
    )
    assert "too old. Install GCC 16" in run_failing_configure(
        tmp_path, f"CPPFLAGS=-include {version_header}"
    )


def test_refuses_a_serial_hdf5(tmp_path):
    (tmp_path / "hdf5.h").write_text("static int H5open(void) { return 0; }\n")
    message = run_failing_configure(tmp_path, f"HDF5_CFLAGS=-I{tmp_path}")
    assert "serial" in message and "libhdf5-openmpi-dev" in message


def test_devices_do_not_need_a_writable_home(tmp_path, monkeypatch):
    expected = run_tomolith("devices").stdout
    for name in "XDG_CACHE_HOME", "POCL_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    assert run_tomolith("devices", env={"HOME": "/dev/null", "TMPDIR": tmp_path}).stdout == expected
