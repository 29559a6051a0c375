"""What makes an arm the best."""

from jaxbandits.objectives.mean import Mean

__all__ = ["Mean"]
