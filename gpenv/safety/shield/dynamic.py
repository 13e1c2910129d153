"""The shield of a dynamic plant."""

import numpy as np

from gpenv.guards.paths.lookahead import Lookahead
from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import Array, threads
from gpenv.safety.shield import start
from gpenv.safety.shield.backups import Backups
from gpenv.safety.shield.governor import Governor, Sample
from gpenv.safety.shield.knowledge import Knowledge
from gpenv.safety.shield.records import Records
from gpenv.safety.shield.schedule import Round

_PATHS = 100  # over which delta is split: neighbouring samples share their errors, so they do not count one by one
_NEW_GROUND = 0.03  # of an input's range: so far beyond the last probe, the way home is worth playing again


class DynamicGovernor(Governor):
    """It rests until it knows the safe start. From then on it plays what `Backups` finds, and learns in rounds.

    A policy that is held at a boundary never shows how the plant comes back from there, and that is what safety rests
    on. So before a fit the shield probes: it plays the way home, if it has gained ground or is unsure of that way.
    """

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge, self._plant = knowledge, knowledge.history.plant
        self._outlook_class = knowledge.outlook_class
        self._settings: PathSettings = self._outlook_class.settings.shielding()
        self._home, self._records = np.array(self._plant.safe_start), Records(knowledge)
        self._resting = self._measured_at_rest()
        self._backups: Backups | None = None
        self._round = Round()
        self._is_healthy, self._is_retreating = True, False
        self._probed_exposures: Array | float = 0.0

    def _measured_at_rest(self) -> Array:
        start = self._knowledge.history.start
        return start.checked_margins(start.resting_rows())

    def knowledge(self) -> Knowledge:
        self._records.flush(np.nan if self._backups is None else self._backups.lookahead.misfits)
        return self._knowledge

    def resting_margins(self) -> Array:
        return self._resting

    def restart(self, first: Sample, seed: int | None) -> None:
        self._records.begin(first)
        self._is_healthy = bool(self._plant.health(first.responses) >= 0)
        self._is_retreating = False
        if self._backups is not None:
            self._backups.come_to_rest()

    def nearest_safe(self, wanted: Array) -> Array:
        if self._is_retreating or not self._is_healthy:
            return self.towards_home()
        if self._backups is None and not self._knows_start():
            return self._home
        if self._backups is None:
            self._backups = self._fitted()
        elif self._round.is_over and not self._backups.is_probing:
            self._probe_if_worthwhile(self._backups)
            if not self._backups.is_probing:
                self._backups = self._fitted()
        action = self._backups.nearest_safe(wanted)
        self._round.held_back += self._backups.holds_back
        return action

    def towards_home(self) -> Array:
        return self._home if self._backups is None else self._backups.towards_home()

    def _probe_if_worthwhile(self, backups: Backups) -> None:
        if not self._round.may_probe:
            return
        self._round.has_probed = True
        played = backups.lookahead.envelope.sustained
        has_gained = np.max(played - self._probed_exposures) > _NEW_GROUND
        if (has_gained or backups.way_home_would_teach()) and backups.begin_probe():
            self._probed_exposures = played

    def take(self, sample: Sample) -> None:
        margins, backups = self._plant.margins(sample.responses), self._backups
        least = margins.min(initial=np.inf)
        self._is_healthy = bool(least >= 0) and sample.label >= 0
        if backups is None:
            self._records.add(sample, None)
            return
        was_home = backups.is_home
        self._records.add(sample, backups.take(sample.inputs, margins))
        self._round.count(backups.least_margin)
        self._round.was_home |= backups.is_home and not was_home
        self._round.has_erred |= backups.allowance > self._settings.floor
        if not self._is_healthy and (sample.label < 0 or (margins < 0).any()):
            self._round.has_failed = self._is_retreating = True
        elif backups.is_home:
            self._is_retreating = False

    def _knows_start(self) -> bool:
        """Whether enough samples at rest give the margins at the safe start. If it is not safe, this raises."""
        needed = self._settings.rest_samples
        if len(self._resting) < needed <= len(self._records):
            self.knowledge()
            resting = self._measured_at_rest()
            if len(resting) >= needed:
                start.check_still(self._plant, resting)
            self._resting = resting
        return len(self._resting) >= needed

    @threads.single_thread
    def _fitted(self) -> Backups:
        knowledge = self.knowledge()
        self._records.forget_old()
        outlook = self._outlook_class(
            knowledge.history,
            knowledge.new_model,
            delta=knowledge.delta,
            budget=_PATHS,
            earlier=knowledge.structure,
            warning=knowledge.warning,
            settings=self._settings,
        )
        knowledge.structure = outlook.structure
        lookahead: Lookahead = outlook.lookahead(knowledge.history)
        backups = Backups(self._plant, lookahead, self._settings, self._backups)
        if self._records.is_at_rest:
            backups.come_to_rest()
        self._resting = self._measured_at_rest()
        self._round = Round(len(self._records), lookahead.settling)
        self.refits += 1
        return backups
