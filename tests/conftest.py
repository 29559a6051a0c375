import pytest

from jaxbandits import tuning
from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Keep what the tests' subprocesses compile out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def own_registries(monkeypatch):
    """Forget whatever the test registers."""
    for registry in (ARMS, OBJECTIVES, POLICIES):
        monkeypatch.setattr(registry, "users", dict(registry.users))


@pytest.fixture(params=[tuning.CPU, tuning.ACCELERATOR], ids=lambda tuned: tuned.name)
def each_tuning(request, monkeypatch):
    """Run the test under both tunings."""
    monkeypatch.setenv(tuning.VARIABLE, request.param.name)
    with tuning.using(request.param):
        yield
