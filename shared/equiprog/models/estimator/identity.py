"""How a study names the user's estimator. Reading that imports nothing that it names."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from equiprog.errors import InputError
from equiprog.settings import Settings


def is_factory(name: str) -> bool:
    module, _, function = name.partition(":")
    return all(part.isidentifier() for part in [*module.split("."), function])


def _named_well(name: str) -> str:
    if not (is_factory(name) or name.startswith("<")):
        raise ValueError('Write "module:function", as in "my_models:build" for the function `build` in my_models.py.')
    return name


class Identity(BaseModel, frozen=True):
    """What the user's machine found the estimator to be, so that others can plan without importing it."""

    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]  # of its code and parameters
    title: str  # its classes. Its parameters may list labels, which a shareable report must not.
    libraries: str  # with their versions
    takes_weights: bool


class NamedEstimator(Settings):
    factory: Annotated[str, AfterValidator(_named_well)]  # for an object, its title between angle brackets
    identity: SkipJsonSchema[Identity | None] = Field(None, repr=False)

    @property
    def identified(self) -> Identity:
        if self.identity is None:
            raise InputError(f"The factory {self.factory!r} was never called. Read the study with `load_study`.")
        return self.identity
