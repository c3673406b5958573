import pytest

from speculative_llama._exports.names import read_header_symbols
from tests.abi.binaries import CURRENT, FUNCTIONS, HEADER_TEXT
from tests.abi.mutations import with_field, with_function
from tests.abi.projects import project_with
from tools import HEADER, ROOT, UnusableInput
from tools.abi.generate import generated_files, stale_files
from tools.header import parse_header


def test_regenerating_changes_nothing():
    assert list(stale_files(ROOT)) == [], "run: python -m tools.abi generate"


def test_an_edit_to_any_derived_file_is_caught(tmp_path):
    for path, text in generated_files(project_with(tmp_path)).items():
        path.write_text("speculative_drift".join(text.rsplit("speculative_draft", 1)))
        assert list(stale_files(tmp_path)) == [path]
        path.write_text(text)


def test_a_new_function_reaches_every_derived_file(tmp_path):
    header = with_function(HEADER_TEXT, "speculative_new", "Since 1.0.")
    for path in generated_files(project_with(tmp_path, header)):
        assert "speculative_new" in path.read_text()


def test_both_readers_of_headers_find_the_same_functions():
    assert read_header_symbols([ROOT / HEADER]) == set(FUNCTIONS)


def test_versions_are_read_from_comments():
    text = with_function(HEADER_TEXT, "speculative_old", "Deprecated since 7.3. Since\n * 7.1.")
    text = with_field(text, "speculative_stats", "uint64_t a; /* Since 7.2. */\nuint64_t b;")
    found = {each.name: each for each in parse_header(text).declarations}
    assert (found["speculative_old"].since, found["speculative_old"].deprecated) == ((7, 1), (7, 3))
    first, *_, a, b = found["speculative_stats"].fields
    assert (first.since, a.since, b.since) == ((1, 0), (7, 2), (7, 2))


def test_every_function_has_its_contract_however_its_lines_break():
    assert [each.name for each in CURRENT.of_kind("function") if not each.comment] == []


def test_a_declaration_without_a_first_version_is_refused():
    with pytest.raises(UnusableInput, match='before speculative_new must say "Since'):
        parse_header(with_function(HEADER_TEXT, "speculative_new", "New."))
