"""Binding ranks to devices, memory plans and the program cache."""

import os
import re

import numpy as np
import pytest

from support.capabilities import require_capability
from support.files import read_volume
from support.program import get_plan_value, reconstruct_volume, run_tomolith

TWO_CPUS = {"POCL_DEVICES": "pthread pthread"}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("devices") / "scan.h5"
    run_tomolith("phantom", "-o", path, "--size", 128, "--rows", 70, "--angles", 60)
    return path


@pytest.fixture(scope="module")
def full_volume(scan):
    return reconstruct_volume(scan, scan.with_name("full.h5"), 63.5)


@pytest.fixture(scope="module")
def pocl_platform():
    require_capability("pocl")
    listing = run_tomolith("devices", env=TWO_CPUS).stdout
    match = re.search(r"(\d+):1  cpu .*Portable Computing", listing)
    assert match, listing
    return match[1]


def get_bindings(*extra_flags, ranks):
    listing = run_tomolith(
        "devices", "--device.type", "cpu", *extra_flags, ranks=ranks, env=TWO_CPUS
    ).stdout
    return re.findall(r"takes \d+:(\d+) .*?(?:shared by (\d+) ranks)?$", listing, re.MULTILINE)


def test_ranks_bind_to_devices_round_robin(pocl_platform):
    assert get_bindings(ranks=3) == [("0", "2"), ("1", ""), ("0", "2")]
    assert get_bindings("--device.select", f"{pocl_platform}:1,{pocl_platform}:0", ranks=2) == [
        ("1", ""),
        ("0", ""),
    ]
    assert get_bindings("--device.select", f"{pocl_platform}:1", ranks=2) == [
        ("1", "2"),
        ("1", "2"),
    ]


def test_ranks_that_each_see_only_their_own_device_share_nothing(long_job):
    first = ["devices", "--device.select", "0:0"]
    assert run_tomolith(*first, ranks=2).stdout.count("shared by 2 ranks") == 2
    listing = run_tomolith(
        *first, ranks=2, env=long_job.make_fault_environment("other uuid", rank=1)
    ).stdout
    assert listing.count("takes 0:0") == 2
    assert "shared" not in listing


@pytest.mark.parametrize(("ranks", "megabytes"), [(1, "8"), (4, "2")])
def test_ranks_on_one_device_share_its_memory(long_job, tmp_path, ranks, megabytes):
    scan = tmp_path / "wide.h5"
    run_tomolith("phantom", "-o", scan, "--size", 2000, "--rows", 4, "--angles", 60)
    job = ["reconstruct", "-i", scan, "-c", 1000, "--device.select", "0:0"]
    stderr = run_tomolith(
        *job, ranks=ranks, env=long_job.make_fault_environment("small device"), status=1
    ).stderr
    assert re.search(rf"this rank has {megabytes}(\.0+)? MB", stderr)


def test_no_rank_falls_back_to_the_cpu_alone(long_job, tmp_path):
    job = ["reconstruct", *long_job.get_arguments(tmp_path / "out.h5"), "--device.select", "0:0"]
    stderr = run_tomolith(
        *job, ranks=3, env=long_job.make_fault_environment("other type", rank=1), status=1
    ).stderr
    assert stderr.count("has only a CPU") == 1
    assert not list(tmp_path.iterdir())


def test_a_rank_bound_to_one_core_gets_a_binding_hint(scan):
    require_capability("multicore")
    job = ["reconstruct", "-i", scan, "-c", 63.5, "--dry-run"]
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert "--bind-to none" in run_tomolith(*job, ranks=1, wrapper=one_core).stderr
    assert "--bind-to none" not in run_tomolith(*job, wrapper=one_core).stderr


def test_a_missing_device_is_refused():
    assert "no device 7:7" in run_tomolith("devices", "--device.select", "7:7", status=2).stderr


def test_a_small_budget_shrinks_the_plan_but_not_the_result(tmp_path, scan, full_volume):
    def get_host_megabytes(*extra_flags):
        return float(
            get_plan_value("host_memory", "-i", scan, "-c", 63.5, *extra_flags).removesuffix(" MB")
        )

    default_megabytes = get_host_megabytes()
    budget = f"{int(1.2 * default_megabytes)}M"  # half of it is for decoded rows
    assert get_host_megabytes("--device.host_memory", budget) < 0.7 * default_megabytes
    actual = reconstruct_volume(scan, tmp_path / "out.h5", 63.5, {"device.host_memory": budget})
    assert np.array_equal(actual, full_volume)


def test_a_budget_too_small_for_one_slice(tmp_path):
    scan = tmp_path / "wide.h5"
    run_tomolith("phantom", "-o", scan, "--size", 8000, "--rows", 1, "--angles", 60)
    job = ["-i", scan, "-c", 4000, "-o", tmp_path / "out.h5", "--device.host_memory", "256M"]
    result = run_tomolith("reconstruct", *job, status=1)
    assert "device.host_memory" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["wide.h5"]


def test_the_program_cache_is_shared_and_recovers_from_corruption(tmp_path, scan, full_volume):
    env = {"TOMOLITH_CACHE": tmp_path / "cache"}
    reconstruct_volume(scan, tmp_path / "a.h5", 63.5, ranks=2, env=env)
    cached = {path: path.stat().st_ino for path in (tmp_path / "cache").iterdir()}
    damaged, *intact = cached
    damaged.write_bytes(damaged.read_bytes()[:-999])
    reconstruct_volume(scan, tmp_path / "b.h5", 63.5, env=env)
    assert damaged.stat().st_ino != cached[damaged]
    assert intact
    assert all(path.stat().st_ino == cached[path] for path in intact)
    assert np.array_equal(read_volume(tmp_path / "a.h5"), full_volume)
    assert np.array_equal(read_volume(tmp_path / "b.h5"), full_volume)
