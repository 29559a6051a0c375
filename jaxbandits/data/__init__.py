"""Observed rewards, from the user's files and from the datasets that come with the package."""

from jaxbandits.data.reading import DATASETS, load_dataset, read_frame, read_rewards
from jaxbandits.data.table import RewardTable

__all__ = ["DATASETS", "RewardTable", "load_dataset", "read_frame", "read_rewards"]
