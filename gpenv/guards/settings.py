"""The constants of the guards, each with its reason."""

from dataclasses import dataclass, replace

from gpenv.numerics.normal import confidence

DEFAULT_WARNING = 0.1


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

    # On a dynamic plant: the start, and what must be left of a predicted margin.
    rest_samples: int = 24  # the fewest that give each margin's size and its noise
    path_widening: float = 1.5  # of the std, since the hyperparameters follow from a rule
    floor: float = 0.035  # the model is never exact
    remembered: float = 0.6  # of the history, whose errors raise the floor: early ones came from cruder models
    approach: float = 0.25  # how much closer a plan may come than any before it: the curve is unknown from there on
    approach_kept: float = 0.4  # of the least margin so far, so that the last steps to a limit are short
    feedback_misfit: float = 1.5  # times that of the inputs alone: a feedback model that fits worse sets no floor
    fair_misfit: float = 5.0  # and one that fits worse than this shows no feedback, so its runaways are not believed
    known_margin: float = 0.1  # once readings have come this near, a runaway could only begin past the limit
    resting_spread: float = 0.1  # a feedback model that is less sure than this of a plant at rest sets no floor
    poor_fit: float = 0.01  # an error beyond the noise, from which on a model with no index is tried
    overdrive: float = 0.3  # of its distance from the start: a path keeps that from one that makes the plant run away

    # The envelope, in shares of an input's range. A slow or delayed response shows nothing at first.
    envelope_growth: float = 0.6  # of what has been seen, in one plan
    first_growth: float = 0.02  # the very first move is blind
    least_growth: float = 0.05  # or leaving the start would take dozens of plans
    most_growth: float = 0.75  # of the warning, since a response may bend anywhere; the rest is for noise
    unseen_lag: int = 600  # samples to wait for a response that has not moved yet
    back_off: float = 0.9  # of the exposure at a failure, which gives no value to learn from

    # The monitor.
    alarm_margin: float = 0.1  # or half the floor if that is less: plans keep the floor, so the model is wrong
    look_ahead: int = 3  # turning times: a plant that feeds itself is past saving well before its limit
    alarm_shortfall: float = 4.0  # standard deviations of a forecast, which thousands of samples seldom reach by chance

    # The shield.
    error_allowance: float = 1.5  # times the largest recent error of the forecasts, which is added to the least margin
    move_cost: float = 2.0  # margins, that a move may cost which is a whole warning beyond all known ones

    def shielding(self) -> "Settings":
        """The settings for a shield.

        It judges anew at every sample, so it may forget old errors sooner, and overdrive less. But a policy may press
        on the floor all the time, so that is higher.
        """
        return replace(self, remembered=self.remembered / 2, overdrive=self.overdrive * 2 / 3, floor=self.floor * 1.4)

    def hurried(self) -> "Settings":
        """The settings for a run in which few steps can build on one another, so that they must grow faster."""
        return replace(self, quick_growth=max(self.quick_growth, self.hurried_growth))

    def care(self, delta: float) -> float:
        """The factor that divides the steps and multiplies the buffer. It exceeds 1 for a delta under `tuned_delta`."""
        return float(max(confidence(delta, 1) / confidence(self.tuned_delta, 1), 1.0) ** 0.5)

    def oblique_factor(self, inputs: int) -> float:
        """How much longer a step may be that is spread over all inputs."""
        return max(inputs / self.plain_inputs, 1.0)
