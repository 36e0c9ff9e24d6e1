"""A problem, and how its values fill a sentence of the catalogue."""

from string import Formatter
from typing import Any, Self

from msgspec import Struct

from yieldledger.problems.catalogue import entry, language
from yieldledger.problems.wording import one_line, quoted, spans

_PLACE = ("file", "sheet", "line", "column", "dataset", "version", "model", "zone", "year", "block")


class Problem(Struct, frozen=True):
    """An error, a finding or a caveat: a code, a place and values. Words come last."""

    code: str
    place: dict[str, Any] = {}
    values: dict[str, Any] = {}

    @classmethod
    def of(cls, code: str, /, **values: Any) -> Self:
        """Values called `file`, `line`, `dataset`, `zone` and the like make up the place."""
        place = {name: values.pop(name) for name in _PLACE if name in values}
        return cls(code, place, values)

    @property
    def text(self) -> str:
        return self._fill(entry(language(), self.code)["text"])

    @property
    def advice(self) -> str | None:
        return self._fill(entry(language(), self.code).get("advice", "")) or None

    def __str__(self) -> str:
        return self.text

    def _fill(self, sentence: str) -> str:
        return (
            _Sentences()
            .vformat(sentence, (), self.place | self.values)
            .lstrip(" ")
            .strip("\n")
            .rstrip()
        )


def words(code: str, /, **values: Any) -> str:
    """Word a line of ordinary output from the catalogue."""
    return Problem.of(code, **values).text


class _Sentences(Formatter):
    """Python's format strings, in which no value can begin a line of its own, with more forms.

    `{rows:# row|# rows}`  a count, and the form that agrees with it
    `{rows:,}`             a number with the language's separators, as for any numeric format
    `{reason:quote}`       a user's text, visibly quoted
    `{names:list}`         items between commas; `{names:quotes}` quotes each
    `{choices:lines}`      items on indented lines
    `{years:years}`        such as `2001-2004, 2008`

    A value may be another problem, and None leaves nothing.
    """

    def format_field(self, value: Any, spec: str) -> str:
        if "|" in spec:
            one, many = spec.split("|")
            singular = value == 1 or (value == 0 and language() == "fr")
            return (one if singular else many).replace("#", self.format_field(value, ","))
        match spec:
            case "":
                return value.text if isinstance(value, Problem) else _plain(value)
            case "quote":
                return quoted(str(value))
            case "list" | "quotes":
                each = "quote" if spec == "quotes" else ""
                return ", ".join(self.format_field(item, each) for item in value)
            case "lines":
                return "".join(f"\n  {self.format_field(item, '')}" for item in value)
            case "years":
                return spans(value)
        marks = entry(language(), "number-marks")["text"]
        return format(value, spec).translate(str.maketrans(",.", marks))


def _plain(value: object) -> str:
    return "" if value is None else one_line(str(value))
