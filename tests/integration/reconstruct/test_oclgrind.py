"""The portable kernels have no races and stay within their buffers, on Oclgrind's simulator."""

import pytest

from reference.metrics import compute_relative_error
from support.capabilities import require_capability
from support.program import compile_preload, format_flags, reconstruct_volume, run_tomolith

JOBS: dict[str, dict[str, object]] = {
    "local": {"device.kernel": "local"},
    "vector": {"device.kernel": "vector", "reconstruction.mask": "circle"},
    "fourier": {"reconstruction.method": "fourier"},
    "sorting": {"preprocess.stripes": "sorting", "input.binning": 3},
    "preprocessing": {
        "geometry.tilt": 1,
        "preprocess.outliers": "median",
        "preprocess.stripes": "all",
        "preprocess.phase.method": "paganin",
        "preprocess.phase.delta_beta": 10,
        "output.dtype": "uint16",
        "output.range": (-100, 1000),
    },
}


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("fft", ["vkfft"], indirect=True)  # clFFT's own kernels fill the log
def test_job(tmp_path, name, fft):
    require_capability("oclgrind")
    scan, log = tmp_path / "scan.h5", tmp_path / "oclgrind.log"
    optics = {"pixel-size": 10, "energy": 20, "distance": 10}
    run_tomolith(
        "phantom", "-o", scan, *format_flags({"size": 15, "rows": 3, "angles": 19, **optics})
    )
    simulator = ["oclgrind", "--data-races", "--max-errors", "5", "--log", str(log)]
    serializer = str(compile_preload("serialize_opencl", tmp_path))
    simulator += ["sh", "-c", 'LD_PRELOAD="$0:$LD_PRELOAD" exec "$@"', serializer]
    simulated = reconstruct_volume(
        scan, tmp_path / "simulated.h5", 7.3, JOBS[name], wrapper=simulator
    )
    assert b"Oclgrind" in (tmp_path / "simulated.h5").read_bytes()  # as the recorded device
    assert log.read_text() == ""
    assert (
        compute_relative_error(
            simulated, reconstruct_volume(scan, tmp_path / "real.h5", 7.3, JOBS[name])
        )
        < 1e-3
    )
