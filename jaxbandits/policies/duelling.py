"""The published duelling algorithms: one `SDA`, with different samplers."""

from jaxbandits.policies.block_samplers import LastBlock, LowDiscrepancyBlock, RandomBlock
from jaxbandits.policies.sda import SDA
from jaxbandits.policies.subset_sampler import WithoutReplacement
from jaxbandits.policies.worst_block import WorstBlock
from jaxbandits.protocols import Policy
from jaxbandits.registry import POLICIES


@POLICIES.register
def rb_sda(forced_exploration: bool = False) -> Policy:
    """Random-block SDA: a challenger with n rewards faces n consecutive ones of the leader.

    The block's offset is uniform. See `SDA` for the rounds. Baudry, Kaufmann and Maillard (2020).
    """
    return SDA(RandomBlock(), forced_exploration)


@POLICIES.register
def lb_sda(forced_exploration: bool = False) -> Policy:
    """Last-block SDA: a challenger with n rewards faces the leader's newest n.

    See `SDA` for the rounds. Baudry, Russac and Cappé (2021).
    """
    return SDA(LastBlock(), forced_exploration)


@POLICIES.register
def sw_sda(forced_exploration: bool = False) -> Policy:
    """SDA without replacement: a challenger with n rewards faces any n of the leader's.

    The subset is uniform. See `SDA` for the rounds. It is the WR-SDA of Baudry, Kaufmann and
    Maillard (2020), and has nothing to do with sliding windows.
    """
    return SDA(WithoutReplacement(), forced_exploration)


@POLICIES.register
def lds_sda(forced_exploration: bool = False) -> Policy:
    """Low-discrepancy SDA: as `rb_sda`, with offsets from the van der Corput sequence.

    After r rounds the offset is ⌊u_r (N - n)⌋, for u = ½, ¼, ¾, ⅛, ... See `SDA` for the rounds.
    Baudry, Kaufmann and Maillard (2020).
    """
    return SDA(LowDiscrepancyBlock(), forced_exploration)


@POLICIES.register
def ssmc(forced_exploration: bool = True) -> Policy:
    """Sub-sample mean comparison: a challenger with n rewards faces the leader's worst n in a row.

    See `SDA` for the rounds. Chan (2020).
    """
    return SDA(WorstBlock(), forced_exploration)
