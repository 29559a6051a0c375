"""Lower bounds on regret, and the tools of the analysis of duelling and Dirichlet policies."""

from jaxbandits.theory.balance import Balance, balance
from jaxbandits.theory.bounds import LowerBound, burnetas_katehakis, kinf, lai_robbins, lower_bound
from jaxbandits.theory.crossing import boundary_crossing
from jaxbandits.theory.diversity import Diversity, diversity
from jaxbandits.theory.identification import CharacteristicTime, characteristic_time
from jaxbandits.theory.left_tail import LeftTail, TailComparison, lighter_left_tail

__all__ = [
    "Balance",
    "CharacteristicTime",
    "Diversity",
    "LeftTail",
    "LowerBound",
    "TailComparison",
    "balance",
    "boundary_crossing",
    "burnetas_katehakis",
    "characteristic_time",
    "diversity",
    "kinf",
    "lai_robbins",
    "lighter_left_tail",
    "lower_bound",
]
