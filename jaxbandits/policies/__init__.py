"""Bandit policies. `rb_sda` here is "rb-sda" in a study file."""

from jaxbandits.policies.besa import besa
from jaxbandits.policies.bootstrap import bootstrap, giro, reboot
from jaxbandits.policies.classic import explore_then_commit, follow_the_leader, ucb
from jaxbandits.policies.cvar_ucb import cvar_ucb, u_ucb
from jaxbandits.policies.dirichlet import b_cvts, m_cvts, multinomial_ts, npts
from jaxbandits.policies.duelling import lb_sda, lds_sda, rb_sda, ssmc, sw_sda
from jaxbandits.policies.empirical_likelihood import bounded_imed, empirical_kl_ucb
from jaxbandits.policies.parametric import imed, kl_ucb, thompson
from jaxbandits.policies.phe import phe
from jaxbandits.policies.softmax import softmax

__all__ = [
    "b_cvts",
    "besa",
    "bootstrap",
    "bounded_imed",
    "cvar_ucb",
    "empirical_kl_ucb",
    "explore_then_commit",
    "follow_the_leader",
    "giro",
    "imed",
    "kl_ucb",
    "lb_sda",
    "lds_sda",
    "m_cvts",
    "multinomial_ts",
    "npts",
    "phe",
    "rb_sda",
    "reboot",
    "softmax",
    "ssmc",
    "sw_sda",
    "thompson",
    "u_ucb",
    "ucb",
]
