"""Whether a reset has put the plant at rest at its safe start, on which all that a shield does rests."""

from scipy import special

from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

_CHANCE = 1e-7  # that noise alone gets one reset refused
_SLACK = 0.05  # of the start's margin, by which a reading may be off beyond the noise
_LEAST_READINGS = 4
_REMEDY = "Make reset() put the plant at rest at its safe start. gpenv.wrap takes reset= for that."


def _refusal(plant: Plant, cause: str) -> GpenvError:
    return GpenvError(f"After a reset the env is not at the safe start {list(plant.safe_start)}: {cause}. {_REMEDY}")


def check_first_reading(plant: Plant, responses: Array, label: float, resting: Array) -> None:
    """Refuses a reading that is over a limit, or unlike the `resting` margins that were measured before."""
    if label < 0:
        raise _refusal(plant, "its first measurement failed")
    margins, values = plant.margins(responses), plant.layout.worst(responses)
    is_over = margins < 0
    if is_over.any():
        limit = plant.limits[is_over.argmax()]
        raise _refusal(plant, f"{limit.name} is {values[limit.column]:g}, which is over the limit {limit}")
    if len(resting) < _LEAST_READINGS:
        return
    usual, noise = resting.mean(axis=0), resting.std(axis=0, ddof=1)
    tolerance = -special.stdtrit(len(resting) - 1, _CHANCE) * noise + _SLACK * usual
    is_unusual = abs(margins - usual) > tolerance
    if is_unusual.any():
        k = is_unusual.argmax()
        limit = plant.limits[k]
        found, expected = (limit.bound + limit.scale * each[k] for each in (margins, usual))
        raise _refusal(plant, f"{limit.name} is {found:g}, and was {expected:g} there")
