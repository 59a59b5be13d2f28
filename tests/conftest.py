import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def cli():
    """Runs the real command in a process of its own, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "seqgrid", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
