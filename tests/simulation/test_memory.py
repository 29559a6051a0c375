import os
from types import SimpleNamespace

import pytest

from jaxbandits.simulation import control_groups, memory
from jaxbandits.simulation.cores import usable_cores


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(control_groups, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(control_groups, "ROOT", tmp_path)
    monkeypatch.setattr(memory, "_MEMORY_INFO", tmp_path / "meminfo")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_a_limit_on_an_ancestor_counts_less_what_cannot_be_reclaimed(groups):
    groups({"cgroup": "0::/job/step", "job/step/memory.max": "max", "job/memory.max": 1000})
    groups({"job/memory.current": 700, "job/memory.stat": "anon 400\ninactive_file 300"})
    assert memory.host_memory() == 600


def test_a_version_1_container_sees_its_group_as_the_root(groups):
    groups({"cgroup": "4:memory:/docker/abc\n3:cpu:/", "memory/memory.limit_in_bytes": 1000})
    groups({"memory/memory.usage_in_bytes": 700, "memory/memory.stat": "total_active_file 50"})
    assert memory.host_memory() == 350


def test_without_control_groups_the_free_memory_counts(groups):
    installed = memory.host_memory()
    groups({"meminfo": "MemFree:  10 kB\nMemAvailable:   2000 kB"})
    assert memory.host_memory() == 2_048_000 < installed


@pytest.mark.parametrize(
    ("statistics", "expected"),
    [
        ({"bytes_limit": 5}, 5),
        ({"bytes_in_use": 5}, 1024),
        ({"bytes_limit": 0}, 1024),
        (None, 1024),
    ],
)
def test_a_device_that_states_no_limit_has_the_hosts(groups, statistics, expected):
    groups({"meminfo": "MemAvailable: 1 kB"})
    assert memory.device_memory(SimpleNamespace(memory_stats=lambda: statistics)) == expected


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cgroup": "0::/pod/a", "pod/a/cpu.max": "max 100000", "pod/cpu.max": "2500 1000"}, 3),
        ({"cgroup": "0::/", "cpu.max": "10000 100000"}, 1),
        ({"cgroup": "0::/", "cpu.max": "9900000 100000"}, 64),
        ({"cgroup": "3:cpu,cpuacct:/docker/a", "cpu/cpu.cfs_quota_us": 400000}, 4),
        ({"cgroup": "3:cpu,cpuacct:/", "cpu/cpu.cfs_quota_us": -1}, 64),
    ],
)
def test_a_cpu_quota_limits_the_cores(groups, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    groups(files | {"cpu/cpu.cfs_period_us": 100000})
    assert usable_cores() == cores
