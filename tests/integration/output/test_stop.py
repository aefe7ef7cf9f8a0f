"""`tomolith stop`."""

import pytest

from support.program import TIMEOUT_SECONDS, run_tomolith, start_tomolith, wait_until


@pytest.mark.parametrize("rank_count", [None, 2])
def test_stop_ends_the_job_and_a_rerun_resumes(long_job, tmp_path, rank_count):
    output, marker = tmp_path / "volume.h5", tmp_path / "marker"
    command = ["reconstruct", *long_job.get_arguments(output)]
    # Overrides "-opencl": as for users, mpirun loads PoCL and does not forward SIGUSR1.
    environment = {"HWLOC_COMPONENTS": "-gl"}
    # For the ranks alone: the preloaded library would break mpirun's own OpenCL calls.
    fault = [
        f"{name}={value}"
        for name, value in long_job.make_fault_environment("delay", marker).items()
    ]
    with start_tomolith(
        *command, ranks=rank_count, env=environment, wrapper=["env", *fault]
    ) as process:
        wait_until(lambda: marker.exists() or process.poll() is not None)
        assert marker.exists(), process.communicate()[1]
        assert "has stopped" in run_tomolith("stop", output.name, cwd=tmp_path).stderr
        stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == 75, stderr
    assert not list(tmp_path.glob("*.stop"))
    assert "already stopped" in run_tomolith("stop", output, status=2).stderr
    run_tomolith(*command)
    long_job.assert_output(output, is_resumed=True)
    assert "no job is writing" in run_tomolith("stop", output, status=2).stderr


def test_stop_without_an_output_writes_nothing(tmp_path):
    assert "does not exist" in run_tomolith("stop", tmp_path / "volume.h5", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", ["", "a user's file"])
def test_an_existing_request_file_does_not_stop_a_new_job(long_job, tmp_path, content):
    output, request = tmp_path / "volume.h5", tmp_path / "volume.h5.stop"
    request.write_text(content)
    run_tomolith("reconstruct", *long_job.get_arguments(output))
    long_job.assert_output(output)
    assert request.exists() == bool(content)
