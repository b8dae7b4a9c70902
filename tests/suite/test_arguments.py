from hypothesis import given
from hypothesis import strategies as st

from iree_bench.errors import InputError
from iree_bench.suite.arguments import (
    MODEL_KEYWORDS,
    SUITE_KEYWORDS,
    parse_suite_arguments,
    read_declarations,
)
from tests.projects import ROOT

values = st.text("abcé .,=-$\"'#[]", min_size=1).map(lambda text: f"-{text}x")
words = st.sampled_from(sorted(MODEL_KEYWORDS | SUITE_KEYWORDS)) | st.text("Aa_;. ", max_size=6)


@given(st.lists(st.tuples(values, values), min_size=1, max_size=4), st.lists(values, max_size=4))
def test_records_and_flags_survive_the_trip_from_cmake(models, flags):
    records = [f"NAME\\;{name}\\;SOURCE\\;{source}" for name, source in models]
    recorded = ";".join(["MODULES", *records, "RUNTIME_FLAGS", *flags])
    _, (call,) = read_declarations(f"file\x1ffolder\x1f{recorded}\x1e")
    fields, parsed = parse_suite_arguments(call.arguments)
    assert fields == {"RUNTIME_FLAGS": flags}
    assert parsed == [{"NAME": [name], "SOURCE": [source]} for name, source in models]


@given(st.lists(words, max_size=10))
def test_any_arguments_parse_or_get_a_message(arguments):
    try:
        fields, records = parse_suite_arguments(arguments)
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert set(fields) <= SUITE_KEYWORDS
        assert all(set(record) <= MODEL_KEYWORDS for record in records)


def test_every_keyword_is_documented():
    page = (ROOT / "docs/rule.md").read_text() + (ROOT / "docs/old-files.md").read_text()
    assert [word for word in MODEL_KEYWORDS | SUITE_KEYWORDS if f"`{word}`" not in page] == []
