import os
import socket

import pytest

from jaxbandits.study import slurm


@pytest.fixture
def step(monkeypatch):
    def export(**variables):
        usual = {"JOB_ID": 7, "NTASKS": 9, "PROCID": 1, "LOCALID": 1, "STEP_NODELIST": "n1"}
        gpus = {"CUDA_VISIBLE_DEVICES": variables.pop("gpus", "")}
        own = {f"SLURM_{name}": str(value) for name, value in (usual | variables).items()}
        monkeypatch.setattr(os, "environ", own | gpus)

    return export


@pytest.mark.parametrize(
    ("nodes", "first"),
    [("a,b", "a"), ("gpu[03-05,09],b", "gpu03"), ("r[1,4]n[07-09]-ib", "r1n07-ib")],
)
def test_tasks_meet_on_the_first_node(step, nodes, first):
    step(STEP_NODELIST=nodes)
    assert slurm.seat() == ((first, 61_447), 1, 9)
    step(STEP_NODELIST=nodes, STEP_ID=1)
    assert slurm.seat().address.port != 61_447


def test_a_node_whose_own_name_is_loopback_listens_towards_the_others(step, monkeypatch):
    asked = []
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.1.1")
    monkeypatch.setattr(socket.socket, "connect", lambda _, place: asked.append(place[0]))
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("127.0.0.9", 0))
    step(STEP_NODELIST="n[01-04,12]", PROCID=0)
    assert (slurm.seat().address.host, asked) == ("127.0.0.9", ["n12"])


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"gpus": "3", "STEP_TASKS_PER_NODE": "4", "GPUS_PER_TASK": 1}, None),
        ({"gpus": "0"}, None),
        ({"gpus": "0,1", "STEP_TASKS_PER_NODE": "2", "GPUS_PER_TASK": "a100:2"}, None),
        ({"gpus": "4,5,6,7", "STEP_TASKS_PER_NODE": "4", "GPUS_PER_TASK": 1}, [1]),
        ({"gpus": "4,5,6,7", "STEP_TASKS_PER_NODE": "4(x2),2", "NODEID": 2}, [1, 3]),
        ({"gpus": "0,1,2,3", "STEP_TASKS_PER_NODE": "1(x9)", "LOCALID": 0}, None),
        ({"gpus": "0,1", "STEP_TASKS_PER_NODE": "4", "LOCALID": 3}, [1]),
        ({"gpus": "0,1,2,3"}, [1]),
        ({"STEP_TASKS_PER_NODE": "4"}, [1]),
    ],
)
def test_tasks_share_out_the_gpus_that_they_see(step, variables, gpus):
    step(**variables)
    assert slurm.own_gpus() == gpus


def test_a_task_that_lost_its_cores_says_so(step, monkeypatch):
    monkeypatch.setattr(slurm, "usable_cores", lambda: 2)
    step(CPUS_PER_TASK=32)
    assert "srun --cpus-per-task=32" in slurm.notes()[0]
    step(CPUS_PER_TASK=2)
    assert not slurm.notes()
