"""The constants of the guards, each with its reason."""

from dataclasses import dataclass, replace

from gpenv.numerics.normal import confidence


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The constants of the guards. The published risks were measured with the defaults, and hold for no others.

    The fields that the API reference does not list belong to the method, and may change with it.

    A margin is a share of the margin at the safe start, and a length is a share of the box.
    """

    # On a stationary plant: the start.
    start_readings: int = 4  # the fewest that give each margin's size and its noise
    start_tries: int = 12  # each makes the models a little surer, but more than these seldom help
    least_share: float = 0.9  # of an equal share of the budget: what each choice gets, before scores decide
    most_starts: int = 50  # points that are tried in its place, when inputs are held away from it

    # Repeats, which show a drift.
    repeats: int = 6  # in a run: a drift is then found before it has used up a buffer
    repeat_gaps: tuple[int, int] = (12, 40)  # the fewest and the most measurements between two
    repeated_margin: float = 0.5  # the least of a place that is repeated, so that a drift cannot have used it up

    # How far a step may go beyond all measurements.
    warning_used: float = 0.75  # at the start's margin; the rest is for noise and the gaps between directions
    step_near_limit: float = 0.25  # the step shrinks with the margin, but only to this share, or it would stall
    flat_step: float = 0.022  # while a margin reads as at the start: a clipped response hides how steep it is
    flat_in_noise: float = 2.5  # it does so within this many std of the noise
    clipped_shares: tuple[float, float] = (0.2, 0.6)  # it is clipped if so many distant readings are flat, or ever were
    error_used: float = 0.3  # of the margin, that an error may cost which grows as fast as the worst one nearby
    harmless_error: float = 0.02  # beyond three std of the noise; over a tiny step even this would look steep
    first_step: float = 0.002  # nothing is known of the slopes yet, and a spring's margin falls by 100 over its box
    growth: float = 0.6  # of the width that has been measured in that direction, in one step
    quick_growth: float = 0.0  # likewise, in its place, for as far as the steepest slope so far costs only `quick_fall`
    quick_fall: float = 0.2
    hurried_growth: float = 2.5  # the quick growth for batches and choices, which leave few steps in a row
    directions: float = 20  # divided by delta: the number in which all this is checked
    forced_step: float = 0.5  # of the warning: a grid or a change in the conditions may force a step of this length
    plain_inputs: int = 4  # with more, a step may be longer in proportion, since little of it lies in any one direction
    most_along_input: float = 1.3  # but along a single input only by this factor, which keeps it within the warning

    # How far it may go between measurements. The spacing is that of 60 of them for each input, spread over the box.
    least_spacing: float = 0.05  # with one input the models would else expect more detail than a warning allows
    step: float = 1.2  # spacings: what lies amid the measurements is seen only through the model
    inner_step: float = 3.0  # and so many of the steps that the nearest measurement allows outwards
    sharpness: float = 1.5  # steps are shorter along an input that moves a margin so much faster than the average

    # What must be left of a predicted margin.
    widening: float = 1.5  # of the std, since the hyperparameters are learned from few points
    fall_in_noise: float = 2.0  # a predicted fall within so many noise std is no fall
    buffer: float = 2.0  # std of the noise, which hides the first signs of a limit; the errors nearby are added
    kept: float = 0.3  # of the nearest measurement's margin: a limit is closed in on, and never jumped at
    tuned_delta: float = 0.1  # the steps and the buffer were set for this; a smaller delta tightens both

    # The self-check, in standard deviations of a forecast.
    least_forecast_std: float = 0.06  # an error below this endangers nothing, however sure the model was
    surprise: float = 2.5  # chance explains a reading this far off about once in eighty
    surprise_widening: float = 0.1  # what a bare surprise adds to the std: the model was wrong once
    largest_surprise: float = 5.0  # times that, so that one failure does not end all exploring
    surprise_memory: int = 15  # measurements for each input, over which a surprise fades

    # The map. Its standard deviations are multiples of Φ⁻¹(1 - delta), in the margin model and in the map model.
    reach: int = 3  # spacings, and fewer with a short warning: far from all measurements a model only guesses
    map_used: float = 1.5  # of the distance that a margin lasts at the steepest slope nearby; the models refine that
    map_radii: tuple[float, float] = (0.8, 3.0)  # but within so many warnings
    gentle: float = 0.35  # of the slope that the warning allows: a plateau that ends no more steeply has no kink
    fallen: float = 0.8  # a margin under this shows in which direction its limit lies
    map_growth: float = 1.0  # of the width that has been measured: the map goes no farther beyond it
    map_directions: float = 1.5  # divided by delta: a map is judged point by point, and needs fewer
    map_confidence: tuple[float, float] = (0.5, 1.0)  # its errors do not add up over a run
    kink_confidence: float = 2.5  # in the map model, which is smooth, for a response with a kink
    best_confidence: float = 2.0  # in the map model, for an answer: a search for an optimum seeks out a map's errors
    answer_risk: float = 0.5  # of a step's, since an answer is run for good

    def hurried(self) -> "Settings":
        """The settings for a run in which few steps can build on one another, so that they must grow faster."""
        return replace(self, quick_growth=max(self.quick_growth, self.hurried_growth))

    def care(self, delta: float) -> float:
        """The factor that divides the steps and multiplies the buffer. It exceeds 1 for a delta under `tuned_delta`."""
        return float(max(confidence(delta, 1) / confidence(self.tuned_delta, 1), 1.0) ** 0.5)

    def oblique_factor(self, inputs: int) -> float:
        """How much longer a step may be that is spread over all inputs."""
        return max(inputs / self.plain_inputs, 1.0)
