import pytest

from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES


@pytest.fixture
def own_registries(monkeypatch):
    """Forget whatever the test registers."""
    for registry in (ARMS, OBJECTIVES, POLICIES):
        monkeypatch.setattr(registry, "_builders", dict(registry))
