"""What the explain service stores for one method and target. It has no arrays."""

from pydantic import BaseModel

from equiprog.store.artifacts import Manifest

WHOLE_COHORT = "all"


class VariableImportance(BaseModel):
    """The mean absolute SHAP values of a variable's encoded columns, summed and averaged."""

    variable: str
    shap_sum: float
    shap_avg: float


class PopulationImportance(BaseModel):
    population: str  # WHOLE_COHORT, or a target's name
    rows: int  # how many different test rows were explained; every method explains the same ones
    patients: int  # whose rows those are; under `min_cell`, the figures are not to be shared
    variables: list[VariableImportance]  # every feature, in the same order for every method


class Importance(Manifest):
    method: str
    target: str  # empty for a method without one, which is explained on every target's patients too
    model: str = ""  # its label, as in the evaluation
    populations: list[PopulationImportance]  # those with test rows; none where the method is not applicable
