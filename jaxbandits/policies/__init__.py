"""Bandit policies. `rb_sda` here is "rb-sda" in a study file."""

from jaxbandits.policies.besa import besa
from jaxbandits.policies.bootstrap import bootstrap, giro, reboot
from jaxbandits.policies.classic import explore_then_commit, follow_the_leader, ucb
from jaxbandits.policies.cvar_ucb import cvar_ucb, u_ucb
from jaxbandits.policies.dirichlet import b_cvts, m_cvts, multinomial_ts, npts
from jaxbandits.policies.duelling import lb_sda, lds_sda, rb_sda, ssmc, sw_sda
from jaxbandits.policies.empirical_likelihood import bounded_imed, empirical_kl_ucb
from jaxbandits.policies.extreme import max_median, threshold_ascent
from jaxbandits.policies.limited_memory import limited_memory_lb_sda
from jaxbandits.policies.median_of_means import median_of_means_sda
from jaxbandits.policies.parametric import imed, kl_ucb, thompson
from jaxbandits.policies.phe import phe
from jaxbandits.policies.qomax import qomax_etc, qomax_sda
from jaxbandits.policies.sliding_window import (
    sliding_window_kl_ucb,
    sliding_window_lb_sda,
    sliding_window_thompson,
)
from jaxbandits.policies.softmax import softmax
from jaxbandits.policies.top_two import top_two, uniform_sampling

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
    "limited_memory_lb_sda",
    "m_cvts",
    "max_median",
    "median_of_means_sda",
    "multinomial_ts",
    "npts",
    "phe",
    "qomax_etc",
    "qomax_sda",
    "rb_sda",
    "reboot",
    "sliding_window_kl_ucb",
    "sliding_window_lb_sda",
    "sliding_window_thompson",
    "softmax",
    "ssmc",
    "sw_sda",
    "thompson",
    "threshold_ascent",
    "top_two",
    "u_ucb",
    "ucb",
    "uniform_sampling",
]
