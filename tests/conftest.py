import os
import subprocess
import sys
from pathlib import Path

import pytest
from lab import Lab, comparable

import seqgrid

# Workers import the probe estimator from there.
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support")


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


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(scope="session")
def client():
    """One cluster for the tests that are not about clusters."""
    from seqgrid.engine.local import Local

    with Local(workers=1).connect(None, tasks=1) as client:
        yield client


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, client):
    """The tables of a lab's usual experiment."""
    lab = Lab(tmp_path_factory.mktemp("undisturbed"))
    return comparable(seqgrid.run(lab.spec(), lab.out, client))
