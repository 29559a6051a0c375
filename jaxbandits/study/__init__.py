"""Studies: reading their files, checking them, and keeping their results."""

from jaxbandits.study.folder import OutputFolder, open_folder
from jaxbandits.study.plan import Plan, plan_study
from jaxbandits.study.reader import read_study
from jaxbandits.study.schema import Study

__all__ = ["OutputFolder", "Plan", "Study", "open_folder", "plan_study", "read_study"]
