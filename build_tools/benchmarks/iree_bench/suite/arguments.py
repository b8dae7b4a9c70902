"""The syntax of the rule: from what CMake recorded to values by keyword."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import InputError
from iree_bench.text import did_you_mean
from iree_bench.urls import redact

Fields = dict[str, list[str]]

_SINGLE_VALUE = frozenset(
    """NAME SOURCE SHA256 MEMBER ENTRY_FUNCTION VERIFY GROUP_NAME CATEGORY CONFIG TARGET_BACKEND
    TARGET_ARCHITECTURE BENCHMARK_TOOL DRIVER TIMEOUT BENCHMARK_MODE PYTHON""".split()  # noqa: SIM905
)
MODEL_KEYWORDS = frozenset(
    """NAME TAGS SOURCE SHA256 MEMBER ENTRY_FUNCTION FUNCTION_INPUTS IMPORT_FLAGS PARAMETERS
    DATA_SHA256 SCRIPT_ARGS DEPENDS VERIFY EXPECTED_OUTPUTS THROUGHPUT VERIFY_COSINE
    VERIFY_TOP_K PYTHON""".split()  # noqa: SIM905
)
SUITE_KEYWORDS = frozenset(
    """MODULES GROUP_NAME CATEGORY CONFIG BENCHMARK_MODES TARGET_BACKEND TARGET_ARCHITECTURE
    TRANSLATION_FLAGS COMPILATION_FLAGS IMPORT_FLAGS BENCHMARK_TOOL DRIVER RUNTIME_FLAGS TIMEOUT
    XFAIL BENCHMARK_MODE MODULE_NAMES MODULE_TAGS MODULE_SOURCES MLIR_SOURCES ENTRY_FUNCTIONS
    FUNCTION_INPUTS COMPILE_DEPENDS VARIANTS BASELINES""".split()  # noqa: SIM905
)
# Their values are names of the user's choosing, such as BERT_BASE, which look like keywords.
_NAME_LISTS = frozenset(
    """MODULE_NAMES MODULE_TAGS MODULE_SOURCES ENTRY_FUNCTIONS TAGS XFAIL VARIANTS BASELINES
    THROUGHPUT""".split()  # noqa: SIM905
)
# In mid 2021 a model was these five values, with no keywords.
_BARE_FIELDS = ("NAME", "TAGS", "SOURCE", "ENTRY_FUNCTION", "FUNCTION_INPUTS")
_SOURCE_LIKE = re.compile(r"/|\.(mlir|mlirbc|tflite|onnx|py|gz|tgz|tar|zip|xz|bz2)$", re.IGNORECASE)
_OLD_SOURCE_KEYWORD = re.compile(r"(?<![^;])MLIR_SOURCE(?![^;])")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]{2,}")
_UNESCAPED_SEMICOLON = re.compile(r"(?<!\\);")


class RuleCall(NamedTuple):
    file: Path
    folder: Path
    arguments: list[str]


def read_declarations(text: str) -> tuple[dict[str, str], list[RuleCall]]:
    """Split what IreeBenchmarkSuiteConfig.cmake wrote into settings and calls of the rule."""
    settings, calls = {}, []
    path_of = cache(Path)  # Thousands of calls come from a few files.
    for record in filter(None, text.split("\x1e")):
        first, second, third = record.split("\x1f", 2)
        if first:
            arguments = [part.replace("\\;", ";") for part in _UNESCAPED_SEMICOLON.split(third)]
            calls.append(RuleCall(path_of(first), path_of(second), arguments))
        else:
            settings[second] = third
    return settings, calls


def parse_suite_arguments(arguments: list[str]) -> tuple[Fields, list[Fields]]:
    """Return the suite's own fields, and one set of fields for each entry of MODULES."""
    own: list[str] = []
    records: list[list[str]] = []
    run_together: list[int] = []
    in_modules = inline = False
    for argument in _with_todays_records(arguments):
        if argument == "MODULES":
            in_modules, inline = True, False
        elif not in_modules:
            # A list in quotes, such as "${FLAGS}", means the same as without them.
            own += argument.split(";")
        elif ";" in argument and not _starts_with_keyword(argument) and inline:
            records[-1] += argument.split(";")
        elif ";" in argument:
            records += _split_records(argument.split(";"))
            inline = False
        elif argument in MODEL_KEYWORDS and (inline or argument not in SUITE_KEYWORDS):
            # A record without its quotes: a field that comes again starts the next one.
            if inline and argument in records[-1]:
                run_together.append(len(records))
            if not inline or argument in records[-1]:
                records.append([])
            records[-1].append(argument)
            inline = True
        elif argument in SUITE_KEYWORDS:
            in_modules = False
            own.append(argument)
        elif inline:
            records[-1].append(argument)
        else:
            _refuse_if_keyword(argument, "MODULES", SUITE_KEYWORDS | MODEL_KEYWORDS)
            records += _split_records([argument])
    for index in run_together:
        _check_boundary(records[index - 1], records[index])
    fields = _by_keyword(own, SUITE_KEYWORDS)
    return fields, [_by_keyword(record, MODEL_KEYWORDS) for record in records]


def _with_todays_records(arguments: list[str]) -> list[str]:
    """Rewrite the models of 2021 under MODULES: five bare values, or a record with MLIR_SOURCE."""
    result: list[str] = []
    position, in_modules = 0, False
    size = len(_BARE_FIELDS)
    while position < len(arguments):
        argument, step = arguments[position], 1
        records = []
        if in_modules:
            argument = _OLD_SOURCE_KEYWORD.sub("SOURCE", argument)
            if ";" in argument:
                records = _bare_records(argument.split(";"))
            elif records := _bare_records(arguments[position : position + size]):
                step = size
        if argument in SUITE_KEYWORDS and argument not in MODEL_KEYWORDS:
            in_modules = argument == "MODULES"
        result += records or [argument]
        position += step
    return result


def _bare_records(words: list[str]) -> list[str]:
    """The records, if these are groups of five values of which only the third is a source."""
    size = len(_BARE_FIELDS)
    if len(words) % size or any(
        ";" in w or w in MODEL_KEYWORDS or w in SUITE_KEYWORDS for w in words
    ):
        return []
    groups = [words[start : start + size] for start in range(0, len(words), size)]
    if any(
        [bool(_SOURCE_LIKE.search(w)) for w in g[:4]] != [False, False, True, False] for g in groups
    ):
        return []
    return [
        ";".join(f"{k};{value}" for k, value in zip(_BARE_FIELDS, group, strict=True) if value)
        for group in groups
    ]


def _check_boundary(first: list[str], second: list[str]) -> None:
    """Without quotes, the last field of one record could be the first of the next."""
    last = [word for word in first if word in MODEL_KEYWORDS][-1]
    if last not in second:
        raise InputError(
            f"The records under MODULES have lost their quotes, so {last} could belong to either "
            'model. Write MODULES "${A}" "${B}" in the call of the rule itself: ${ARGN} '
            "drops the quotes."
        )


def _starts_with_keyword(argument: str) -> bool:
    return argument.partition(";")[0] in MODEL_KEYWORDS


def _split_records(words: list[str]) -> list[list[str]]:
    """One record, or a list of sources, each of which is a record by itself."""
    if any(word in MODEL_KEYWORDS for word in words):
        return [words]
    if "" in words:
        raise InputError("MODULES has an empty entry. Is the variable in it set, and spelt right?")
    if (first := words[0].partition(" ")[0]) in MODEL_KEYWORDS:
        raise InputError(
            f'The record "{first} ..." is one string. Make it a list, with set(MODEL NAME ...) and '
            'MODULES "${MODEL}", or with semicolons between its words.'
        )
    return [["SOURCE", word] for word in words]


def _by_keyword(words: Iterable[str], keywords: frozenset[str]) -> Fields:
    fields: Fields = {}
    keyword = ""
    for word in words:
        if word in keywords:
            if word in fields and word in _SINGLE_VALUE:
                raise InputError(f"{word} is given twice. Remove one.")
            keyword = word
            fields.setdefault(keyword, [])
        elif not word and keyword not in _NAME_LISTS and keyword != "FUNCTION_INPUTS":
            continue
        elif not keyword or (keyword in _SINGLE_VALUE and fields[keyword]):
            _refuse_if_keyword(word, "", keywords)
            place = f"after {keyword}, which takes one value" if keyword else "before any keyword"
            raise InputError(f'"{redact(word)}" stands {place}. Put a value with spaces in quotes.')
        else:
            if keyword not in _SINGLE_VALUE or keyword == "VERIFY":
                _refuse_if_keyword(word, keyword, keywords)
            fields[keyword].append(word.strip())
    for keyword in ("NAME", "SOURCE", "SHA256", "PYTHON", "TARGET_BACKEND", "DRIVER"):
        if fields.get(keyword) == []:
            raise InputError(f"{keyword} has no value. Is the variable after it set?")
    return fields


def _refuse_if_keyword(word: str, following: str, keywords: frozenset[str]) -> None:
    """Raise if a word that is no keyword here was probably meant as one."""
    if not _WORD.fullmatch(word):
        return
    if word in MODEL_KEYWORDS:
        raise InputError(f"{word} is a field of a model. Move it into a record under MODULES.")
    if word in SUITE_KEYWORDS:
        raise InputError(f"{word} belongs to the suite. Move it out of the model's record.")
    if following:
        # In a list the word may be a value, so only a near miss counts.
        shouts = word.isupper() and following not in ("SCRIPT_ARGS", "VERIFY")
        suggestion = did_you_mean(word, keywords, 0.8) if shouts or "_" in word else ""
        if following == "BENCHMARK_MODES" and word.upper() in keywords:
            suggestion = f" Did you mean {word.upper()}?"
        if not suggestion and not (shouts and following not in _NAME_LISTS):
            return
    elif not (suggestion := did_you_mean(word, keywords)) and not word.isupper():
        return
    raise InputError(f"{word} is not a keyword.{suggestion or ' See docs/rule.md for them all.'}")
