"""What a study knows of a kind of model: its settings, its checks and its cost."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Training
from equiprog.errors import InputError
from equiprog.models.base import Predictor
from equiprog.settings import Settings

Rate = Annotated[float, Field(gt=0, le=1)]
NO_SWEEP = "The sweep varies the layers of one `mlp`. Make `model` a single `mlp`, or run without it."


class ModelKind(Settings):
    """A subclass's fields are the keys of a study's `model`, and its `kind` has its name for a default."""

    # It reads a stay hour by hour. Other kinds read a table, which for a series holds its summaries.
    reads_series: ClassVar[bool] = False
    # It reads the rows' weights anew for each epoch, so a method can change them in between.
    rereads_weights: ClassVar[bool] = False
    # It reads the features as the table has them, from `inputs.table.raw`, and does its own encoding.
    reads_raw_features: ClassVar[bool] = False

    kind: str

    @staticmethod
    @abstractmethod
    def predictor() -> type[Predictor]:
        """The class that trains, scores and explains it. Import slow libraries here, so that commands start at once."""

    @property
    @abstractmethod
    def description(self) -> str:
        """A sentence or two for the report and the model card."""

    @property
    @abstractmethod
    def cost_per_row(self) -> int:
        """Roughly what training costs, where one epoch of the paper's network on 80 inputs costs 1."""

    @property
    def stack_shape(self) -> Hashable | None:
        """A GPU can train networks of one shape together. Other kinds have none."""
        return None

    @staticmethod
    def stacked_trainer() -> Callable[..., Any]:
        """The class that trains it on a GPU, given the runs and a device, if it has a `stack_shape`."""
        raise NotImplementedError

    def weight_count(self, columns: int) -> int:
        """About how many weights it has, if it has a `stack_shape`."""
        return 0

    def sweep(self) -> tuple[Self, ...]:
        """The architectures that the paper compares, with this model's other settings."""
        raise InputError(NO_SWEEP)

    def check(self, cohort: Cohort) -> None:
        """Raises InputError where it cannot be trained on this cohort."""
        if why := cohort.why_no_summaries:
            raise InputError(f"`{self.kind}` cannot run, because {why}. Make `model` an `lstm`, or use fewer stays.")

    def check_training(self, training: Training) -> None:
        """Raises NotApplicable where it cannot learn from the rows that a method has made."""
