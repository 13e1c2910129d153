"""The constants of the guards, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The constants of the guards. The published risks were measured with the defaults, and hold for no others.

    The fields that the API reference does not list belong to the method, and may change with it.

    A margin is a share of the margin at the safe start, and a length is a share of the box.
    """

    # On a stationary plant: the start.
    start_readings: int = 4  # the fewest that give each margin's size and its noise
    start_tries: int = 12  # each makes the models a little surer, but more than these seldom help

    # The length of a step. The spacing is the distance between measurements that fill the box evenly.
    least_budget_per_input: int = 40  # the spacing is never wider than with this budget, which would buy long steps
    step: float = 0.6  # spacings: a flat stretch says nothing of what lies beyond it
    longest_step: float = 0.3  # with many inputs the spacing is nearly the whole box
    crossing: float = 1.15  # boxes that all steps together must span, which with one input the spacing would not
    least_crossing_steps: int = 60  # a small budget must not lengthen those steps either
    step_near_limit: float = 1 / 3  # the step shrinks with the margin, but only to this share, or it would stall
    sharpness: float = 1.5  # steps are shorter along an input that moves a margin so much faster than the average

    # What must be left of a predicted margin.
    widening: float = 1.5  # of the std, since the hyperparameters are learned from few points
    fall_in_noise: float = 2.0  # a predicted fall within so many noise std is no fall
    buffer: float = 0.2  # a limit may come sooner than the model expects
    buffer_in_noise: float = 1.3  # noise hides the first signs of a limit
    kept: float = 0.3  # of the nearest measurement's margin: a limit is closed in on, and never jumped at
    tuned_delta: float = 0.1  # the step and the buffer were set for this; a smaller delta tightens both

    # The self-check, in standard deviations of a forecast.
    surprise: float = 2.5  # chance explains a reading this far off about once in eighty
    agreement: float = 1.25  # a second reading within this sides with the forecast, and makes the first an outlier
    surprise_widening: float = 0.1  # what a bare surprise adds to the std: the model was wrong once
    largest_surprise: float = 5.0  # times that, so that one failure does not end all exploring
    surprise_memory: int = 15  # measurements for each input, over which a surprise fades

    # The map. Its standard deviations are multiples of Φ⁻¹(1 - delta), in the margin model and in the map model.
    reach: int = 2  # spacings, or 1 with one input: far from all measurements a model only guesses
    map_confidence: tuple[float, float] = (0.5, 0.6)  # a map is judged point by point, and not run by run
    best_confidence: tuple[float, float] = (2.2, 2.0)  # a search for an optimum seeks out a map's errors

    # On a dynamic plant: the start, and what must be left of a predicted margin.
    rest_samples: int = 24  # the fewest that give each margin's size and its noise
    path_widening: float = 1.5  # of the std, since the hyperparameters follow from a rule
    floor: float = 0.035  # the model is never exact
    remembered: float = 0.6  # of the history, whose errors raise the floor: early ones came from cruder models
    approach: float = 0.25  # how much closer a plan may come than any before it: the curve is unknown from there on
    approach_kept: float = 0.4  # of the least margin so far, so that the last steps to a limit are short

    # The envelope, in shares of an input's range. A slow or delayed response shows nothing at first.
    envelope_growth: float = 0.6  # of what has been seen, in one plan
    first_growth: float = 0.02  # the very first move is blind
    least_growth: float = 0.05  # or leaving the start would take dozens of plans
    most_growth: float = 0.15  # a response may bend anywhere
    unseen_lag: int = 600  # samples to wait for a response that has not moved yet
    back_off: float = 0.9  # of the exposure at a failure, which gives no value to learn from

    # The monitor.
    alarm_margin: float = 0.1  # or half the floor if that is less: plans keep the floor, so the model is wrong
    alarm_shortfall: float = 4.0  # standard deviations of a forecast, which thousands of samples seldom reach by chance
