"""Tuning, one training run at a time: the current recipe, a probe of step sizes, the search, and the judging."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from al_engine.config import Config
from al_engine.data import Labels, ModelInfo, Predictions, Progress, Samples, unreported
from al_engine.learner import Learner
from al_engine.training.recipe import Recipe
from al_engine.tuning import METHODS, USUAL_SECONDS, check_labels, check_request, judging, space
from al_engine.tuning.record import Baseline, Record, Trial, Verdict

# Multiples of the engine's own step size, and the labels that each is tried on.
PROBES = (1, 0.2, 5)
PROBE_LABELS = 256
# Short runs flatter large steps, so another one has to beat the first by this much.
PROBE_LEAD = 0.02
# The shares of a network's steps that the rungs train for.
RUNGS = (1 / 9, 1 / 3, 1)
LEAST_STEPS = 20
# The share of the time that one run may take, and the share by which all must be over.
LONGEST_RUN, LAST_SHARE = 0.45, 0.97
# A run is taken to last this much longer than it last did.
MARGIN = 1.25


class OutOfTime(Exception):
    pass


@dataclass
class Tuner:
    folder: Path
    config: Config
    samples: Samples
    labels: Labels
    # Of random samples, which are not among `labels`.
    validation: Labels
    record: Record
    # When the time began to run, by `time.time`.
    started: float
    previous: ModelInfo | None = None
    progress: Progress = unreported

    def __post_init__(self) -> None:
        self.searched, self.judges = judging.halves(self.validation)
        self._learner = Learner(self.folder, self.config)

    def step(self) -> None:
        """Train once at most, and bring the record up to date. Call it until the record has a verdict."""
        record, began = self.record, time.time()
        if record.baseline is None:
            self._run_baseline()
        elif record.challenger is not None:
            self._judge(record.baseline, record.trials[record.challenger])
        else:
            try:
                self._search(record.baseline)
            except OutOfTime:
                self._end_search(record.baseline)
        record.worked += time.time() - began

    def _run_baseline(self) -> None:
        """Its time is counted without the loading and reading before it, which later runs are spared."""
        began, training = time.time(), False

        def time_it(stage: str, share: float) -> None:
            nonlocal began, training
            if not training:
                began, training = time.time(), stage == "Training"
            elif (
                stage == "Training" and share > 0.2 and time.time() - began > share * LONGEST_RUN * self.record.seconds
            ):
                raise OutOfTime

        try:
            run, predictions = self._train("Trying the current recipe", self.config, self._at(LAST_SHARE), also=time_it)
        except OutOfTime:
            self.record.verdict = Verdict("That is too little time to train this model even twice. Allow more time.")
            return
        facts = {name: run[name] for name in ("depth", "steps", "rate", "recipe") if name in run}
        self.record.baseline = Baseline(judging.score(predictions, self.searched), time.time() - began, **facts)
        self.record.mistakes.append(judging.mistakes(predictions, self.judges))

    def _search(self, baseline: Baseline) -> None:
        from al_engine.tuning.search import Search

        record, axes = self.record, space.axes(baseline.depth)
        until = self._at(LAST_SHARE) - self._judging_seconds(baseline)
        if baseline.depth and len(record.probes) < len(PROBES):
            recipe = Recipe(step_size=baseline.rate * PROBES[len(record.probes)], self_training=False)
            few = self.labels.thinned(PROBE_LABELS)
            config = self._config(recipe, RUNGS[0])
            _, predictions = self._train("Probing the step size", config, until, labels=few)
            record.probes.append(judging.score(predictions, self.searched))
            return
        search = Search(record.method, axes, record.trials, self.config.seed)
        if not record.trials or record.trials[-1].finished:
            if search.exhausted:
                self._end_search(baseline)
                return
            if record.trials or record.method == "grid":
                point = search.propose()
            else:
                point = space.plainest(axes, baseline.recipe)
            rate = baseline.rate * _probed_factor(record.probes)
            record.trials.append(Trial(point, space.recipe_at(point, rate).to_json()))
        trial, began = record.trials[-1], time.time()
        share = self._rungs[len(trial.scores)]
        # Fitting a last layer can't be cut short, so a run that is unlikely to end in time isn't begun.
        if began + min((each.seconds for each in record.trials if each.share == share), default=0) > until:
            raise OutOfTime
        config = self._config(Recipe.from_json(trial.recipe), share)
        _, predictions = self._train(f"Trying recipe {len(record.trials)}", config, until)
        trial.scores.append(judging.score(predictions, self.searched))
        trial.share, trial.seconds = share, time.time() - began
        trial.finished = trial.share == 1 or search.prunes_last()

    def _leader(self) -> Trial | None:
        tried = [trial for trial in self.record.trials if trial.scores]
        return max(tried, key=lambda trial: trial.standing, default=None)

    def _end_search(self, baseline: Baseline) -> None:
        record, leader = self.record, self._leader()
        if leader is None:
            record.verdict = Verdict("There was no time to try another recipe. Allow more time.")
        elif leader.share == 1 and leader.scores[-1] <= baseline.score:
            tried = sum(bool(trial.scores) for trial in record.trials)
            record.verdict = Verdict(f"The recipe stays as it is. Of {tried} tried, none did better.")
        else:
            record.challenger = record.trials.index(leader)

    def _judge(self, baseline: Baseline, challenger: Trial) -> None:
        """A network is trained with new seeds, as a lucky run is part of why it leads."""
        runs, recipe = self.record.mistakes, Recipe.from_json(challenger.recipe)
        second_pair = baseline.depth and time.time() + 2 * baseline.seconds < self._at(LAST_SHARE)
        if len(runs) % 2 or (len(runs) == 2 and second_pair):
            config = replace(self.config, recipe=recipe) if len(runs) % 2 else self.config
            config = replace(config, seed=(config.seed + len(runs) * bool(baseline.depth)) % 2**63)
            try:
                _, predictions = self._train("Judging the best recipe", config, self._at(LAST_SHARE))
                runs.append(judging.mistakes(predictions, self.judges))
                return
            except OutOfTime:
                pass
        if len(runs) < 2:
            self.record.verdict = Verdict("There was no time to judge the best recipe. Allow more time.")
        else:
            self.record.verdict = judging.verdict(runs, self.judges.ids, recipe)

    def _judging_seconds(self, baseline: Baseline) -> float:
        """What to keep in hand: for two pairs of runs if that is under a third of all the time, or else for one."""
        own, leader = baseline.seconds, self._leader()
        if leader:
            own = min(leader.seconds / leader.share, max(leader.seconds, 2 * own))
        # Other work may be sharing the machine.
        stretch = MARGIN * max(1, min(3, (time.time() - self.started) / self.record.worked))
        twice = stretch * (2 * own + baseline.seconds)
        return twice if baseline.depth and twice < self.record.seconds / 3 else stretch * own

    @property
    def _rungs(self) -> tuple[float, ...]:
        """A last layer is always fitted in full."""
        return RUNGS if self.record.baseline and self.record.baseline.depth else RUNGS[-1:]

    def _config(self, recipe: Recipe, share: float) -> Config:
        assert self.record.baseline
        steps = self.record.baseline.steps
        shortened = min(steps, max(LEAST_STEPS, round(steps * share))) if share < 1 else self.config.steps
        return replace(self.config, recipe=recipe, steps=shortened)

    def _at(self, share: float) -> float:
        return self.started + share * self.record.seconds

    def _train(
        self, stage: str, config: Config, until: float, *, labels: Labels | None = None, also: Progress = unreported
    ) -> tuple[dict[str, Any], Predictions]:
        def watch_clock(part: str, share: float) -> None:
            also(part, share)
            now = time.time()
            self.progress(stage, min(1, (now - self.started) / self.record.seconds))
            if now > until:
                raise OutOfTime

        watch_clock("Starting", 0)
        # One learner for all, so that a pretrained network is loaded once. A committee would change no prediction.
        self._learner.config = replace(config, strategy="auto")
        return self._learner.trial(
            self.samples, labels or self.labels, self.validation.ids, previous=self.previous, progress=watch_clock
        )


def _probed_factor(scores: list[float]) -> float:
    best = int(np.argmax(scores)) if scores else 0
    return PROBES[best if best and scores[best] > scores[0] + PROBE_LEAD else 0]


def tune(
    folder: Path | str,
    config: Config,
    samples: Samples,
    labels: Labels,
    validation: Labels,
    *,
    method: str = METHODS[0],
    seconds: float = USUAL_SECONDS,
    progress: Progress = unreported,
) -> Verdict:
    """Search for a better recipe than `config`'s. `validation` labels random samples, and is never trained on."""
    started = time.time()
    check_request(method, seconds)
    labels = labels.among(np.setdiff1d(labels.ids, validation.ids))
    check_labels(labels, validation)
    record = Record(method, seconds)
    tuner = Tuner(Path(folder), config, samples, labels, validation, record, started, progress=progress)
    while record.verdict is None:
        tuner.step()
    return record.verdict
