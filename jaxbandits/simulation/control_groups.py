"""Linux's control groups, through which containers and schedulers limit a process."""

from collections.abc import Iterator
from pathlib import Path

MEMBERSHIPS = Path("/proc/self/cgroup")
ROOT = Path("/sys/fs/cgroup")


def groups(controller: str) -> Iterator[Path]:
    """The folders that may hold a limit on this process, in versions 1 and 2 of control groups.

    SLURM sets its limits on an ancestor of the process's group, and a container may see its own
    group as the root.
    """
    for line in read(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            mount = ROOT / controller if controllers else ROOT
            yield from (mount / group for group in (own, *own.parents))


def read(path: Path) -> str:
    """The text of a file that many systems lack or hide."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
