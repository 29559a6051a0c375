"""Real processes, which talk only over loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.study.commands import RUN, assert_identical, chunks, jaxbandits, refusal

pytestmark = pytest.mark.usefixtures("in_a_folder")

# The real command on a slow disk, with a file for each chunk, so that a kill finds it at work.
SLOW = """\
import os, time
from jaxbandits.cli import app
from jaxbandits.study import saving
saving.FILE_BYTES = 1
os.fsync = lambda _: time.sleep(0.15)
app()
"""


@pytest.fixture
def start(tmp_path_factory):
    started = []
    cache = tmp_path_factory.getbasetemp() / "compiled"
    inherited = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }

    def start(options="", slow=False, **variables):
        program = ["-c", SLOW] if slow else ["-m", "jaxbandits"]
        process = subprocess.Popen(
            [sys.executable, *program, *f"{RUN} out {options}".split()],
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def wait_until(happened, process):
    deadline = time.monotonic() + 120
    while not happened():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ending(process, status=0, seconds=120):
    out, err = process.communicate(timeout=seconds)
    assert process.returncode == status, err
    return out, err


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_pair(start):
    team = f"--coordinator 127.0.0.1:{free_port()} --processes 2 --process-id"
    return [start(f"{team} {index}", slow=True) for index in (0, 1)]


def test_a_study_survives_a_kill_at_any_moment(start, reference):
    def amid_a_write_of_the_second_cell():
        return len({file.parent for file in chunks()}) == 2 and any(Path("out").glob("*.partial"))

    for moment in (Path("out/manifest.json").exists, chunks, amid_a_write_of_the_second_cell):
        process = start(slow=True)
        wait_until(moment, process)
        process.kill()
        ending(process, -signal.SIGKILL)
    assert not Path("out/summary.csv").exists()
    resumed = jaxbandits(f"{RUN} out").stderr
    assert "(c=1.0): reused" in resumed
    assert "runs computed" in resumed
    assert not list(Path("out").glob("*.partial"))
    assert_identical("out", reference)


def test_four_devices(start, reference):
    _, err = ending(start(JAX_NUM_CPU_DEVICES="4"))
    assert "on cpu (4 devices)" in err
    assert_identical("out", reference)


def test_two_slurm_tasks_share_the_missing_runs_and_one_speaks(start, reference):
    jaxbandits(f"{RUN} out --runs 20")
    port = free_port()
    job = {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NODELIST": "localhost",
        "SLURM_NTASKS": "2",
        "JAX_COORDINATOR_PORT": str(port),
    }
    leader, other = (start("--slurm", SLURM_PROCID=i, SLURM_LOCALID=i, **job) for i in "01")
    out, err = ending(leader)
    assert "over 203 runs" in out
    assert "183 runs computed, 20 reused" in err
    assert ending(other) == ("", "")
    assert any(file.name.startswith("0000000111-") for file in chunks())
    assert_identical("out", reference)


def test_when_one_of_two_is_killed_the_other_exits(start, reference):
    leader, other = start_pair(start)
    wait_until(chunks, leader)
    other.kill()
    assert "process 1 was killed" in ending(leader, status=1, seconds=20)[1]
    assert "runs computed" in jaxbandits(f"{RUN} out").stderr
    assert_identical("out", reference)


def test_two_keep_out_a_third_and_stop_together(start):
    leader, other = start_pair(start)
    wait_until(chunks, leader)
    assert "another process" in refusal(f"{RUN} out", folder="absent")
    other.terminate()
    assert "process 1 stopped" in ending(leader, status=1, seconds=20)[1]
    ending(other, status=143, seconds=20)
