import psutil
import pytest

from jaxbandits.simulation import memory


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)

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
    assert 10**6 < memory.host_memory() <= psutil.virtual_memory().total
