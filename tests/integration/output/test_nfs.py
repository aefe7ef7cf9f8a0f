"""Open MPI's file locking on a mock NFS."""

import re

from support.program import compile_preload, make_preload_environment, run_tomolith


def test_collective_writes_lock_the_whole_file_on_nfs(long_job, tmp_path):
    output = tmp_path / "volume.h5"
    environment = make_preload_environment(compile_preload("mock_nfs", tmp_path))
    arguments = [*long_job.get_arguments(output), "--output.layout", "single"]
    result = run_tomolith("reconstruct", *arguments, ranks=2, env=environment)
    assert set(re.findall(r"lock: (file|range)", result.stderr)) == {"file"}
    long_job.assert_output(output)
