"""Bandit policies. `rb_sda` here is "rb-sda" in a study file."""

from jaxbandits.policies.duelling import lb_sda, rb_sda, ssmc
from jaxbandits.policies.parametric import imed, thompson
from jaxbandits.policies.phe import phe

__all__ = ["imed", "lb_sda", "phe", "rb_sda", "ssmc", "thompson"]
