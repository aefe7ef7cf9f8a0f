"""Runs `tomolith serve` and reads its results."""

import contextlib
import json
import os
import signal

from support.program import TIMEOUT_SECONDS, start_tomolith, wait_until


@contextlib.contextmanager
def run_service(spool, *arguments, **options):
    """Also checks that SIGUSR1 shuts the service down with status 75."""
    log = spool.parent / "service.log"
    with (
        log.open("w") as file,
        start_tomolith("serve", spool, *arguments, stderr=file, **options) as service,
    ):
        wait_until(lambda: "Serving" in log.read_text() or service.poll() is not None)
        yield service
        service.send_signal(signal.SIGUSR1)
        assert service.wait(TIMEOUT_SECONDS) == 75, log.read_text()


def wait_for_result(spool, directory, name):
    job = spool / directory / name
    wait_until(lambda: os.path.lexists(job), 60)
    return json.loads(job.with_suffix(".json").read_text())
