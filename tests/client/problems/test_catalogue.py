"""Every problem has words in every language, and users' text can't pass for ours."""

import ast
import builtins
import pickle
import tomllib
from collections import Counter
from pathlib import Path
from string import Formatter

import pytest

from yieldledger import InputError
from yieldledger.problems import LANGUAGES, Problem, catalogue, speaking

ROOT = Path(__file__).parents[3]
SOURCES = [file for top in ROOT.glob("*/yieldledger*") for file in top.rglob("*.py")]
FOREIGN = {*dir(builtins), "DecodeError"}


def codes(language):
    files = Path(catalogue.__file__).parent.glob(f"{language}/*.toml")
    return [code for file in files for code in tomllib.loads(file.read_text("utf-8"))]


def entries(language):
    return {code: catalogue.entry(language, code) for code in codes(language)}


def fields(entry):
    parts = (part for sentence in entry.values() for part in Formatter().parse(sentence))
    return {name for _, name, _, _ in parts if name}


def problems_in_source():
    """Each call that makes a problem from a literal code, with the values that it names."""
    for file in SOURCES:
        for call in ast.walk(ast.parse(file.read_bytes())):
            match call:
                case ast.Call(func=maker, args=[ast.Constant(str(code)), *_], keywords=named):
                    made = ast.unparse(maker)
                    if made.endswith(("Problem.of", "words", "Error")) and made not in FOREIGN:
                        yield file.name, code, {keyword.arg for keyword in named}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_the_same_entries_with_the_same_values(language):
    def shapes(of):
        return {code: (entry.keys(), fields(entry)) for code, entry in entries(of).items()}

    assert shapes(language) == shapes("en")


def test_no_code_is_worded_twice():
    uses = Counter(codes("en"))
    assert [code for code, times in uses.items() if times > 1] == []


def test_the_source_gives_each_problem_the_values_that_its_words_need():
    found, english = list(problems_in_source()), entries("en")
    assert found
    assert [(file, code) for file, code, _ in found if code not in english] == []
    lacking = [
        (file, code)
        for file, code, given in found
        if None not in given and fields(english[code]) - given
    ]
    assert lacking == []


@pytest.mark.parametrize(
    ("sentence", "value", "english", "french"),
    [
        ("{x:# row|# rows}", 1200, "1,200 rows", "1\u202f200 rows"),
        ("{x:# row|# rows}", 0, "0 rows", "0 row"),
        ("{x:.1f}", 2.25, "2.2", "2,2"),
        ("{x}", "a\nError: b", "a\\nError: b", "a\\nError: b"),
        ("{x:quote}", 'a" and\r', '"a\\" and\\r"', '"a\\" and\\r"'),
        ("{x:years}", [2003, 2001, 2002, 2008], "2001-2003, 2008", "2001-2003, 2008"),
    ],
)
def test_values_are_written_for_the_language(monkeypatch, sentence, value, english, french):
    for language in LANGUAGES:
        monkeypatch.setitem(catalogue.entry(language, "no-value"), "text", sentence)
    problem = Problem.of("no-value", x=value)
    assert problem.text == english
    with speaking("fr"):
        assert problem.text == french


def test_an_error_keeps_its_problem_between_processes():
    error = pickle.loads(pickle.dumps(InputError("cannot-read", file="a.csv", reason="No access")))
    assert error.problem == Problem("cannot-read", {"file": "a.csv"}, {"reason": "No access"})
    assert str(error) == "Can't read a.csv: No access."
