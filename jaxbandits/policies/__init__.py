"""Bandit policies. `rb_sda` here is "rb-sda" in a study file."""

from jaxbandits.policies.bootstrap import bootstrap, giro, reboot
from jaxbandits.policies.classic import explore_then_commit, follow_the_leader, ucb
from jaxbandits.policies.duelling import lb_sda, rb_sda, ssmc
from jaxbandits.policies.parametric import imed, kl_ucb, thompson
from jaxbandits.policies.phe import phe

__all__ = [
    "bootstrap",
    "explore_then_commit",
    "follow_the_leader",
    "giro",
    "imed",
    "kl_ucb",
    "lb_sda",
    "phe",
    "rb_sda",
    "reboot",
    "ssmc",
    "thompson",
    "ucb",
]
