"""Problems as data, and the one catalogue that words them. A folder here holds each language."""

from yieldledger.problems.catalogue import LANGUAGES, language, speaking
from yieldledger.problems.problem import Problem, words

__all__ = ["LANGUAGES", "Problem", "language", "speaking", "words"]
