"""Trying each choice that a stop offers, so that none is given that leads nowhere."""

from collections import Counter
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from msgspec import structs

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.options import EVERY, Choice, ReadOptions

Attempt = Callable[[ReadOptions], list[Problem]]
"""Reads the file with some options, and gives the notes."""

_STAND_INS = {"zone": "a zone", "attribute": "figure", "year": "2000"}
"""What is tried in place of the text that a user would type."""
_MOST_STOPS = 4
_MOST_CHOICES = 8
_PATIENCE = 10
"""After this many seconds, no more of the later stops are looked for."""
_SAME_SEQUEL = ("decimal", "decimals", "date_order", "harvest_year", "year_is", "pentads", "crop")
"""Options after which the file's next stop is much the same, whichever value is chosen."""
_ADDED_TO = ("missing", "ignore", "text", "split_by", "fill_down")
_CLASHES = ("given-twice", "times-disagree")
_SLIPS = 0.02
"""Repeats that differ in more than this share of the figures are the file's design."""


class _Trial(NamedTuple):
    choice: Choice
    options: ReadOptions
    stop: Problem | None
    """What the file meets next."""


def with_tried_choices(stop: Problem, options: ReadOptions, attempt: Attempt) -> Problem:
    """Keep the choices that get the file read or on to another question, and say what that is."""
    deadline = monotonic() + _PATIENCE
    trials = _trials(stop, options, attempt)
    if good := _good(stop, trials):
        choices = _followed(good, attempt, _MOST_STOPS, deadline)
        whole = [one for one in choices if all(later[0].option != "keep" for later in one.then)]
        return _with_choices(stop, whole or choices)
    # If every way meets the same bad cell, that has to be put right first.
    met = [trial.stop for trial in trials if trial.stop and "line" in trial.stop.place]
    if met and met == [met[0]] * len(trials) and met[0].place != stop.place:
        return met[0]
    return _with_choices(stop, []) if "choices" in stop.values else stop


def _trials(stop: Problem, options: ReadOptions, attempt: Attempt) -> list[_Trial]:
    trials = []
    for choice in stop.values.get("choices", [])[:_MOST_CHOICES]:
        tried = choice.applied(options, _STAND_INS.get(choice.option))
        try:
            notes = attempt(tried)
        except InputError as error:
            trials.append(_Trial(choice, tried, error.problem))
        else:
            if choice.option != "keep" or not _loses_figures(notes):
                trials.append(_Trial(choice, tried, None))
    return trials


def _loses_figures(notes: list[Problem]) -> bool:
    counts: Counter[tuple[str, str]] = Counter()
    for note in notes:
        if "lost" in note.values:
            counts.update(
                {(note.values["name"], key): note.values[key] for key in ("lost", "total")}
            )
    return any(counts[name, "lost"] > max(1, _SLIPS * counts[name, "total"]) for name, _ in counts)


def _leads_on(stop: Problem, trial: _Trial) -> bool:
    if trial.stop and trial.stop.code == "idle-option":  # The choice may do another option's work.
        return bool(trial.stop.values["option"].option != trial.choice.option)
    if trial.stop is None or trial.stop == stop:
        return trial.stop is None
    # A stop that only asks for the same option again goes round in circles.
    own = trial.choice.option, trial.choice.key
    further = trial.stop.values.get("choices", [])
    return any(
        (one.option, one.key) != own or one.option in _ADDED_TO or "+" in str(one.value)
        for one in further
    )


def _good(stop: Problem, trials: list[_Trial]) -> list[_Trial]:
    good = [trial for trial in trials if _leads_on(stop, trial)]
    # One name for many places, say, only makes their figures collide.
    apart = [trial for trial in good if not trial.stop or trial.stop.code not in _CLASHES]
    return apart or good


def _followed(trials: list[_Trial], attempt: Attempt, stops: int, deadline: float) -> list[Choice]:
    """Add to each choice those of the stops after it, along the first way through them."""
    sequels: dict[object, tuple[tuple[Choice, ...], ...]] = {}
    choices = []
    for at, (choice, options, stop) in enumerate(trials):
        key = (choice.option, stop and stop.code) if choice.option in _SAME_SEQUEL else at
        if key not in sequels:
            sequels[key] = ()
            go_on = stops > 1 and monotonic() < deadline
            if stop and go_on and (good := _good(stop, _trials(stop, options, attempt))):
                (first,) = _followed(good[:1], attempt, stops - 1, deadline)
                sequels[key] = (tuple(trial.choice for trial in good), *first.then)
            if (choice.option, choice.value) == ("attribute", None):
                sequels[key] = tuple(filter(None, map(_for_any_name, sequels[key])))
        choices.append(structs.replace(choice, then=sequels[key]))
    return choices


def _for_any_name(choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
    """Keep the stand-in for the user's own name of the values out of later choices."""
    name = _STAND_INS["attribute"]
    return tuple(
        structs.replace(choice, key=EVERY) if choice.key == name else choice
        for choice in choices
        if (choice.option, choice.value) != ("text", name)
    )


def _with_choices(stop: Problem, choices: list[Choice]) -> Problem:
    return structs.replace(stop, values=stop.values | {"choices": choices})
