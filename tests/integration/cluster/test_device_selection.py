"""The choice of device and kernel, on mock OpenCL drivers."""

import re

import numpy as np
import pytest

from support.capabilities import require_capability
from support.files import read_dataset, read_volume
from support.long_job import CENTER
from support.program import ROOT, compile_preload, make_preload_environment, run_tomolith

KERNEL_DATASET = "/entry/reconstruction/parameters/kernel"


@pytest.fixture(scope="module")
def run_devices(tmp_path_factory):
    """Runs `tomolith devices` with the devices in `device_list`; see mock_icd.c."""
    library = compile_preload("mock_icd", tmp_path_factory.mktemp("mock_icd"))

    def run_with_mock(device_list, *extra_flags, env=None, **options):
        mock = {
            "OCL_ICD_VENDORS": library,
            "OCL_ICD_PLATFORM_SORT": "none",
            "MOCK_DEVICES": device_list,
        }
        return run_tomolith("devices", *extra_flags, env=mock | (env or {}), **options)

    return run_with_mock


def parse_bindings(result):
    return re.findall(r"takes (\d+:\d+)  ([\w-]+)", result.stdout)


@pytest.mark.parametrize(
    ("device_list", "expected"),
    [
        ("iris-xe rtx-2080-ti", "rtx-2080-ti"),
        ("rtx-2080-ti iris-xe", "rtx-2080-ti"),
        ("arc-a380 rtx-2080-ti", "rtx-2080-ti"),
        ("iris-xe arc-a380", "arc-a380"),
        ("radeon-780m gtx-1650", "gtx-1650"),
        ("radeon-780m@1 rx-7600@2", "rx-7600"),
        ("radeon-610m@1 rx-7600@2", "rx-7600"),
        ("rtx-2080-ti rtx-3060", "rtx-3060"),
        ("fpga-emulator xeon", "xeon"),
        ("fpga-emulator xeon iris-xe", "iris-xe"),
    ],
)
def test_one_process_selects_the_best_device(run_devices, device_list, expected):
    assert [name for _, name in parse_bindings(run_devices(device_list))] == [expected]


def test_ranks_skip_integrated_gpus(run_devices):
    result = run_devices("radeon-780m@1 rx-7600@2 radeon-610m@3 rx-7600@4", ranks=3)
    assert [address for address, _ in parse_bindings(result)] == ["0:1", "0:3", "0:1"]


def test_an_accelerator_is_used_only_if_selected(run_devices):
    failure = run_devices("fpga-emulator xeon", "--device.type", "gpu", status=1)
    assert "no GPU" in failure.stderr
    assert "accelerator  fpga-emulator" in failure.stdout
    selected = run_devices("fpga-emulator xeon", "--device.select", "0:0")
    assert parse_bindings(selected) == [("0:0", "fpga-emulator")]


@pytest.mark.parametrize(
    ("rank_0_list", "rank_1_list", "is_shared"),
    [
        ("mi210@3", "mi210@4", False),
        ("mi210@3", "mi210@3", True),
        ("mi210@3 mi210@3", "mi210@3 mi210@3", False),
    ],
    ids=["one card for each rank", "same card", "same bus in two PCI domains"],
)
def test_amd_cards_are_identified_by_topology(run_devices, rank_0_list, rank_1_list, is_shared):
    result = run_devices(rank_0_list, ranks=2, env={"MOCK_DEVICES_RANK_1": rank_1_list})
    assert len(parse_bindings(result)) == 2
    assert ("shared by 2 ranks" in result.stdout) == is_shared


def test_inline_kernel_functions_are_static():
    """A plain `inline` definition emits no symbol, so a call that is not inlined fails to link."""
    sources = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.cl"))
    assert set(re.findall(r"^(?:static )?inline\b", sources, re.MULTILINE)) == {"static inline"}


@pytest.fixture(scope="module")
def tensor_environment(tmp_path_factory):
    library = compile_preload("mock_tensor_cores", tmp_path_factory.mktemp("mock_tensor_cores"))
    return make_preload_environment(library) | {"TOMOLITH_CACHE": "", "MOCK_FAILING_RANK": "0"}


@pytest.fixture(scope="module")
def portable_job(long_job, tmp_path_factory):
    """A job's arguments, and its output where the device has no tensor cores."""
    require_capability("pocl")
    arguments = ["-i", long_job.scan, "-c", CENTER, "--device.type", "cpu"]
    output = tmp_path_factory.mktemp("portable") / "volume.h5"
    run_tomolith("reconstruct", *arguments, "-o", output)
    return arguments, output


@pytest.mark.parametrize(
    ("rank_count", "failing_rank", "layout"), [(None, 0, "single"), (2, 1, "parts")]
)
def test_all_ranks_fall_back_if_the_tensor_build_fails(
    portable_job, tensor_environment, tmp_path, rank_count, failing_rank, layout
):
    arguments, expected = portable_job
    output = tmp_path / "volume.h5"
    result = run_tomolith(
        *["reconstruct", *arguments, "-o", output, "--output.layout", layout],
        ranks=rank_count,
        env=tensor_environment | {"MOCK_FAILING_RANK": failing_rank},
    )
    assert result.stderr.count("the tensor kernel failed to build") == 1
    assert read_dataset(output, KERNEL_DATASET) == "vector"
    assert np.array_equal(read_volume(output), read_volume(expected))


def test_a_sweep_falls_back_too(portable_job, tensor_environment, tmp_path):
    output = tmp_path / "sweep.h5"
    run_tomolith("sweep", *portable_job[0], "-o", output, env=tensor_environment)
    assert read_dataset(output, KERNEL_DATASET) == "vector"


def test_an_explicit_tensor_kernel_fails_with_the_build_log(
    portable_job, tensor_environment, tmp_path
):
    arguments = [*portable_job[0], "-o", tmp_path / "volume.h5", "--device.kernel", "tensor"]
    result = run_tomolith("reconstruct", *arguments, env=tensor_environment, status=1)
    assert re.search(r"the build log says:.*mock compiler failure", result.stderr, re.DOTALL)
    assert not list(tmp_path.iterdir())
