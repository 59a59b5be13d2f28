"""Schedulers and workers that others started, and the jobs that we submit."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lab import wait_for

import seqgrid
from seqgrid.engine.batch import BatchCluster
from seqgrid.engine.estimate import estimate
from seqgrid.engine.local import Local
from seqgrid.engine.run import execute
from seqgrid.errors import SeqgridError, UsageError
from seqgrid.results.status import status
from seqgrid.store.folder import RunFolder

DEPLOY = Path(__file__).parents[2] / "deploy"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def make_keys(folder):
    subprocess.run([DEPLOY / "make-keys.sh", folder], check=True)
    cert = folder / "cert.pem"
    return ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", folder / "key.pem"]


class OwnCluster:
    def __init__(self, lab):
        self.lab, file = lab, lab.path / "scheduler.json"
        self.tls = make_keys(lab.path / "keys")
        self.common = [*self.tls, "--protocol", "tls", "--scheduler-file", file, "--host", "127.0.0.1"]
        self.common += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = lab.start("dask", "scheduler", *self.common, "--port", 0, **QUIET)
        wait_for(lambda: file.exists() and file.stat().st_size)
        self.options = ["--scheduler", file, *self.tls]

    def add_worker(self, **options):
        return self.lab.start(
            "dask", "worker", *self.common, "--no-nanny", "--nthreads", 1, **QUIET, **options
        )


def test_a_tls_scheduler_gives_the_tables_of_a_local_run_and_refuses_strangers(lab, cli, undisturbed):
    cluster = OwnCluster(lab)
    run = lab.start_run(None, *cluster.options)
    wait_for(lambda: (lab.out / "run.json").exists())
    wait_for(lambda: status(seqgrid.open_run(lab.out)).state == "waiting for workers")
    cluster.add_worker()
    _, errors = run.communicate()
    assert run.returncode == 0 and "Waiting for workers" in errors
    assert lab.table() == undisturbed
    assert {fit[3] for fit in lab.fits()} == {"1"}

    other_keys = make_keys(lab.path / "other")
    for keys in ([], [*cluster.tls[:2], *other_keys[2:]]):
        done = cli("run", lab.file(), "--out", lab.path / "refused", *cluster.options[:2], *keys, status=1)
        assert "Cannot connect to the scheduler" in done.stderr
    assert not list((lab.path / "refused" / "results").iterdir())


def test_a_killed_scheduler_loses_nothing(lab, client, undisturbed):
    (hold := lab.path / "hold-16.0").touch()
    cluster = OwnCluster(lab)
    worker = cluster.add_worker()
    run = lab.start_run(None, *cluster.options)
    wait_for(lambda: any(fit[0] == "16.0" for fit in lab.fits()))
    cluster.scheduler.kill()
    _, errors = run.communicate()
    assert run.returncode == 1 and "The scheduler is gone" in errors and "Traceback" not in errors
    worker.kill()
    hold.unlink()
    before = lab.stored()
    seqgrid.run(lab.spec(), lab.out, client)
    assert lab.table() == undisturbed
    assert before.items() <= lab.stored().items()


def test_a_worker_with_another_seqgrid_is_named_before_any_work(lab, cli):
    other = lab.path / "other" / "seqgrid"
    shutil.copytree(Path(seqgrid.__file__).parent, other)
    with open(other / "models" / "prior.py", "a") as source:
        source.write("# changed\n")
    cluster = OwnCluster(lab)
    cluster.add_worker(env=os.environ | {"PYTHONPATH": str(other.parent)})
    done = cli("run", lab.file(), "--out", lab.out, *cluster.options, status=1)
    assert "Worker tls://127.0.0.1:" in done.stderr and "has seqgrid 0." in done.stderr
    assert not lab.stored()


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf"])
def test_a_job_script_caps_threads_retires_early_and_serves_nothing(kind, tmp_path):
    import dask_jobqueue

    example = BatchCluster.read(DEPLOY / "slurm" / "cluster.toml").model_copy(update={"kind": kind})
    options = example.options(RunFolder(tmp_path))
    assert options.pop("scheduler_options") == {"dashboard_address": "127.0.0.1:0"}
    job = getattr(dask_jobqueue, f"{kind.upper()}Cluster").job_cls
    script = job("tls://127.0.0.1:1", name="one", **options).job_script()
    for part in ("OMP_NUM_THREADS=1", "--nthreads 1", "--nworkers 16", "--lifetime 6900s", "--no-dashboard"):
        assert part in script


def test_a_misspelt_cluster_key_is_named(tmp_path):
    (path := tmp_path / "cluster.toml").write_text('kind = "slurm"\ncores = 1\nmemory = "1GB"\nwaltime = "1"')
    with pytest.raises(UsageError, match="Did you mean 'walltime'"):
        BatchCluster.read(path)


def test_a_job_that_cannot_fit_is_refused_up_front(lab):
    with pytest.raises(SeqgridError, match=r"needs workers with .* a larger --memory"):
        execute(lab.spec(), lab.out, Local.of(1, "200MB"))
    assert not lab.out.exists()


def test_a_dry_run_counts_what_is_done_and_writes_nothing(lab, client):
    assert estimate(lab.spec(), lab.out, Local(2)).summary.startswith("0 of 36 fits are done")
    assert not lab.out.exists()
    seqgrid.run(lab.spec(split={}), lab.out, client)
    assert estimate(lab.spec(), lab.out, Local(2)).summary.startswith("18 of 36 fits are done")
