"""The seam between stationary and dynamic plants: all that an agent does otherwise on each."""

from typing import NamedTuple

from gpenv.agents.dynamic import DynamicModels, DynamicState
from gpenv.agents.response_models import ResponseModels
from gpenv.agents.state import State
from gpenv.agents.stationary import StationaryModels, StationaryState


class Kind(NamedTuple):
    state: type[State]
    models: type[ResponseModels]
    default_agent: str
    most_budget: int


KINDS = {
    "stationary": Kind(StationaryState, StationaryModels, "safe-al", 10_000_000),
    "dynamic": Kind(DynamicState, DynamicModels, "bezier-al", 100_000),  # its targets are all made at once
}
