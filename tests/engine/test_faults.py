"""Things die, fill up and rot. The finished tables must not show it, and nothing stored is redone."""

import os
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
from lab import all_ended, wait_for

import seqgrid
from seqgrid.errors import SeqgridError
from seqgrid.results.status import status

FITS = 28  # of the probe: two lengths and two repeats, of six cells and a refit


def finish(lab, client, undisturbed, spec=None):
    """Resume, and check that only what was missing is fitted."""
    before, fits = lab.stored(), len(lab.fits())
    run = seqgrid.run(spec or lab.spec(), lab.out, client)
    prior = run.entries["prior", run.manifest.trials[0].setting][0].grid
    priors = {
        f"{run.key(search, stage, 0)}.zst"
        for search in run.manifest.searches
        for stage in ("validation", "test")
        if search.grid == prior
    }
    assert lab.table() == undisturbed
    assert before.items() <= lab.stored().items()
    assert len(lab.fits()) - fits == FITS - len(before.keys() - priors)


def test_a_failed_cell_is_recorded_while_the_rest_finish(lab, cli, client, undisturbed):
    (lab.path / "fail-2.0").touch()
    done = cli("run", lab.file(), "--out", lab.out, "--workers", 1, status=1)
    assert "ArithmeticError: asked to <b>fail</b>" in done.stderr
    assert "missing" in done.stdout
    run = seqgrid.open_run(lab.out)
    assert (status(run).state, len(status(run).failures)) == ("finished with failures", 4)
    assert set(run.table().query("model == 'sklearn'").missing) == {2}
    (lab.path / "fail-2.0").unlink()
    seqgrid.run(lab.spec(), lab.out, client)
    assert lab.table() == undisturbed
    assert status(seqgrid.open_run(lab.out)).state == "finished"


def test_a_cell_that_kills_every_worker_fails_alone(lab):
    (lab.path / "die-2.0").touch()
    run = seqgrid.run(lab.spec([1.0, 2.0], split={}, fragments={"length": 20}), lab.out, workers=1)
    (failure,) = status(run).failures
    assert "alpha=2" in failure.cell and "worker died" in failure.error
    assert run.table().query("model == 'sklearn' and subset == 'test'").top1.notna().all()


def test_a_killed_worker_is_replaced(lab, undisturbed):
    (hold := lab.path / "hold-16.0").touch()
    run = lab.start_run(None, "--workers", 1)
    worker = wait_for(lambda: [fit for fit in lab.fits() if fit[0] == "16.0"])[0][2]
    before = lab.stored()
    os.kill(int(worker), signal.SIGKILL)
    hold.unlink()
    assert run.wait() == 0
    assert lab.table() == undisturbed
    assert before.items() <= lab.stored().items()
    assert len(lab.fits()) <= FITS + 6  # only the task under way is done again


@pytest.mark.parametrize("moment", ["run.json", "fragments/*.zarr", "results/*.zst", "scores/*.zst"])
def test_a_client_killed_at_any_moment_leaves_a_folder_that_resumes(lab, client, undisturbed, moment):
    spec = lab.spec(seconds=0.01)
    run = lab.start_run(spec, "--workers", 1)
    wait_for(lambda: any(lab.out.glob(moment)))
    family = run.children(recursive=True)
    run.kill()
    wait_for(lambda: all_ended(family))
    assert status(seqgrid.open_run(lab.out)).state == "stopped"
    finish(lab, client, undisturbed, spec)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_busy_run_and_its_workers(lab, client, undisturbed, stop):
    (hold := lab.path / "hold-16.0").touch()
    run = lab.start_run(None, "--workers", 2)
    wait_for(lambda: any(fit[0] == "16.0" for fit in lab.fits()))
    family = run.children(recursive=True)
    with pytest.raises(SeqgridError, match="in use by another run"):
        seqgrid.run(lab.spec(), lab.out, client)
    assert status(seqgrid.open_run(lab.out)).state == "running"
    os.killpg(run.pid, stop) if stop == signal.SIGINT else run.send_signal(stop)
    _, errors = run.communicate(timeout=60)  # the held fit would never end
    assert run.returncode == 130
    assert "Traceback" not in errors and "Run the same command" in errors
    wait_for(lambda: all_ended(family))
    hold.unlink()
    finish(lab, client, undisturbed)


def test_a_default_run_listens_on_loopback_only_and_caps_its_threads(lab, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    (lab.path / "hold-16.0").touch()
    run = lab.start_run(None, "--dashboard", "--port", 0)
    wait_for(lambda: any(fit[0] == "16.0" for fit in lab.fits()))
    sockets = [one for process in [run, *run.children(recursive=True)] for one in process.net_connections()]
    listening = Counter(one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN)
    assert list(listening) == ["127.0.0.1"] and listening.total() >= 4
    assert {fit[3] for fit in lab.fits()} == {"1"}


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [os.remove, flip_a_byte, lambda path: path.write_bytes(b"")])
def test_damage_is_noticed_and_rebuilt(lab, client, undisturbed, harm):
    seqgrid.run(lab.spec(), lab.out, client)
    for pattern in ("fragments/*/matrix/c/0/0", "data/*/codes/c/0", "data/*.zst", "splits/*", "run.json"):
        for path in lab.out.glob(pattern):
            harm(path)
    whole = lab.stored()
    for path in sorted(lab.out.glob("results/*"))[::3]:
        harm(path)
        del whole[path.name]
    harm(next(lab.out.glob("scores/*")))
    assert not seqgrid.run(lab.spec(), lab.out, client).failures
    assert lab.table() == undisturbed
    assert whole and whole.items() < lab.stored().items()


FILL_A_DISK = """
import pathlib, shutil, subprocess, sys, time
lab = pathlib.Path(sys.argv[1])
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", lab / "disk"], check=True)
command = ["-m", "seqgrid", "run", lab / "experiment.toml", "--out", lab / "disk/out", "--workers", "1"]
run = subprocess.Popen([sys.executable, *command])
while "16.0" not in (lab / "diary").read_text() and run.poll() is None:
    time.sleep(0.02)
subprocess.run(["dd", "if=/dev/zero", f"of={lab}/disk/filler"], capture_output=True)
(lab / "hold-16.0").unlink()
run.wait()
shutil.copytree(lab / "disk/out", lab / "out")
sys.exit(run.returncode)
"""


def test_a_full_disk_stops_the_run_with_its_cause(lab, client, undisturbed):
    alone = ["unshare", "--map-root-user", "--mount"]
    if sys.platform != "linux" or subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small disk of its own")
    lab.file()
    (lab.path / "disk").mkdir()
    (lab.path / "hold-16.0").touch()
    done = subprocess.run(
        [*alone, sys.executable, "-c", FILL_A_DISK, lab.path], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr
    finish(lab, client, undisturbed)
