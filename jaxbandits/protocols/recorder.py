"""The protocol of whatever watches the runs, and may stop them."""

from typing import Any

from jax import Array

from jaxbandits.module import Module
from jaxbandits.protocols.policy import Policy
from jaxbandits.protocols.setting import Setting


class Pull(Module):
    """One step of all runs: after `t` earlier pulls, `policy` in `state` chose `arm`."""

    t: Array
    policy: Policy
    state: Any
    arm: Array  # [runs]
    reward: Array  # [runs]


class Recorder(Module):
    """Folds the pulls into a record, of which the loop keeps a snapshot at each checkpoint."""

    def init(self, setting: Setting, policy: Policy, state: Any) -> Any:
        """The record of no pulls."""
        raise NotImplementedError

    def update(self, record: Any, pull: Pull) -> Any:
        """The record after one more pull."""
        raise NotImplementedError

    def snapshot(self, record: Any) -> Any:
        """What to keep of the record, by default all. Its leaves have the run axis last."""
        return record

    def stopped(self, record: Any) -> Any:
        """`[runs]`: the runs that are over; by default, none. A chunk ends when all are.

        Until then, those that are over go on pulling, which the record must ignore.
        """
        return False
