"""Studies: reading their files, checking them, and keeping their results."""

from jaxbandits.study.loading import StudyResults, load
from jaxbandits.study.moments import Summary
from jaxbandits.study.plan import Plan, plan_study
from jaxbandits.study.reader import read_study
from jaxbandits.study.schema import Study

__all__ = ["Plan", "Study", "StudyResults", "Summary", "load", "plan_study", "read_study"]
