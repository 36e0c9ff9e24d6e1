"""Trying each choice that a stop offers, so that none is given that leads nowhere."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.options import Choice, ReadOptions

Attempt = Callable[[ReadOptions], object]

_STAND_INS = {"zone": "a zone", "attribute": "figure", "year": "2000"}
"""What is tried in place of the text that a user would type."""
_MOST_STOPS = 4
_MOST_CHOICES = 8


class _Trial(NamedTuple):
    choice: Choice
    options: ReadOptions
    stop: Problem | None
    """What the file meets next."""


def with_tried_choices(stop: Problem, options: ReadOptions, attempt: Attempt) -> Problem:
    """Keep the choices that get the file read or on to another question, and say what that is."""
    trials = _trials(stop, options, attempt)
    if good := _good(stop, trials):
        return _with_choices(stop, _followed(good, attempt, _MOST_STOPS))
    # If every way meets the same bad cell, that has to be put right first.
    met = [trial.stop for trial in trials if trial.stop and "line" in trial.stop.place]
    if met and met == [met[0]] * len(trials) and met[0].place != stop.place:
        return met[0]
    return _with_choices(stop, []) if trials else stop


def _trials(stop: Problem, options: ReadOptions, attempt: Attempt) -> list[_Trial]:
    trials = []
    for choice in stop.values.get("choices", [])[:_MOST_CHOICES]:
        tried = choice.applied(options, _STAND_INS.get(choice.option))
        try:
            attempt(tried)
        except InputError as error:
            trials.append(_Trial(choice, tried, error.problem))
        else:
            trials.append(_Trial(choice, tried, None))
    return trials


def _good(stop: Problem, trials: list[_Trial]) -> list[_Trial]:
    good = [
        trial
        for trial in trials
        if trial.stop is None or (trial.stop.values.get("choices") and trial.stop != stop)
    ]
    # One name for many places, say, only makes their figures collide.
    apart = [trial for trial in good if not trial.stop or trial.stop.code != "given-twice"]
    return apart or good


def _followed(trials: list[_Trial], attempt: Attempt, stops: int) -> list[Choice]:
    """Add to each choice those of the stops after it. Each kind of stop is followed once."""
    further: dict[str, tuple[tuple[Choice, ...], ...]] = {}
    choices = []
    for choice, options, stop in trials:
        if stop and stop.code not in further:
            good = _good(stop, _trials(stop, options, attempt)) if stops > 1 else []
            found = _followed(good, attempt, stops - 1)
            own = tuple(structs.replace(one, then=()) for one in found)
            further[stop.code] = (own, *found[0].then) if found else ()
        choices.append(structs.replace(choice, then=further[stop.code]) if stop else choice)
    return choices


def _with_choices(stop: Problem, choices: list[Choice]) -> Problem:
    return structs.replace(stop, values=stop.values | {"choices": choices})
