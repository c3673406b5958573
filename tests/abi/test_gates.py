import random

import pytest

from tests.abi import mutations
from tests.abi.binaries import CURRENT, HEADER_TEXT
from tests.abi.mutations import NEXT_MAJOR, NEXT_MINOR, with_field, with_function, with_version
from tools.abi.compare import Change, compare
from tools.abi.gates import changelog_gate, form_gate, retirement_gate, version_gate
from tools.abi.snapshot import take_snapshot
from tools.header import parse_header

OPTION = {"type": "int", "minimum": 1, "maximum": 8, "kinds": ["a"], "choices": ["x"]}


def snapshot(text=HEADER_TEXT, version=CURRENT.version, kinds=("a",), **option):
    offer = {"kinds": kinds, "options": {"knob": OPTION | option}}
    return take_snapshot(parse_header(with_version(text, version)), offer)


RELEASED = snapshot()


def problems(new, old=RELEASED):
    return "\n".join([*form_gate(new), *version_gate(old, new)])


def test_comments_and_parameter_names_are_not_the_abi():
    reworded = HEADER_TEXT.replace("int32_t seq_id", "int32_t sequence").replace("The ", "A ")
    assert compare(RELEASED, snapshot(reworded)) == []
    assert problems(snapshot(reworded)) == ""


@pytest.mark.parametrize("mutate", mutations.BREAKING)
def test_a_breaking_mutation_is_named_and_a_minor_version_does_not_excuse_it(mutate):
    for seed in range(10):
        text, name = mutate(random.Random(seed))
        mutant = snapshot(text, NEXT_MINOR)
        assert {each.name for each in compare(RELEASED, mutant) if each.is_breaking} == {name}
        assert f"breaking: {name}: " in problems(mutant)
        assert f"needs ABI {NEXT_MAJOR}" in problems(mutant)
        assert not list(version_gate(RELEASED, mutant | {"abi": str(NEXT_MAJOR)}))


@pytest.mark.parametrize(
    "append",
    [
        lambda note: with_field(HEADER_TEXT, "speculative_stats", f"uint64_t new; /* {note} */"),
        lambda note: with_function(HEADER_TEXT, "speculative_new", note),
    ],
    ids=["field", "function"],
)
def test_a_safe_append_passes_only_with_its_minor_version(append):
    marked, mismarked = append(f"Since {NEXT_MINOR}."), append(f"Since {CURRENT.version}.")
    [change] = compare(RELEASED, snapshot(marked))
    assert not change.is_breaking
    assert problems(snapshot(marked, NEXT_MINOR)) == ""
    assert f"needs ABI {NEXT_MINOR}" in problems(snapshot(marked))
    assert f"needs ABI {NEXT_MINOR}" in problems(snapshot(mismarked))
    assert f"with its own version, {NEXT_MINOR}" in problems(snapshot(mismarked, NEXT_MINOR))


def test_an_append_that_leaves_tail_padding_is_refused():
    text = with_field(HEADER_TEXT, "speculative_stats", f"uint32_t new; /* Since {NEXT_MINOR}. */")
    assert "speculative_stats has tail padding" in problems(snapshot(text, NEXT_MINOR))


@pytest.mark.parametrize(
    ("offer", "is_breaking"),
    [
        ({"kinds": ["a", "b"]}, False),
        ({"kinds": []}, True),
        ({"maximum": 9}, False),
        ({"maximum": 7}, True),
        ({"minimum": 2}, True),
        ({"type": "float"}, True),
        ({"choices": ["x", "y"]}, False),
        ({"choices": []}, False),
        ({"choices": ["y"]}, True),
    ],
)
def test_kinds_and_options_may_only_widen(offer, is_breaking):
    [change] = compare(RELEASED, snapshot(**offer))
    assert change.is_breaking == is_breaking


def test_a_symbol_goes_only_in_a_major_version_after_deprecation_and_when_unneeded():
    since = f"Since {CURRENT.version}."
    live = snapshot(with_function(HEADER_TEXT, "speculative_old", since))
    notice = f"{since} Deprecated since {NEXT_MINOR}."
    deprecated = snapshot(with_function(HEADER_TEXT, "speculative_old", notice), NEXT_MINOR)
    removed = snapshot(version=NEXT_MAJOR)
    assert problems(deprecated, live) == ""
    assert f"needs ABI {NEXT_MAJOR}" in problems(snapshot(version=NEXT_MINOR), deprecated)
    [problem] = retirement_gate(live, removed, {})
    assert "Deprecated since" in problem
    needs = {"dart.txt": {"speculative_old"}, "go.so": {"speculative_init"}}
    [problem] = retirement_gate(deprecated, removed, needs)
    assert problem == "speculative_old cannot go while dart.txt needs it"
    assert not list(retirement_gate(deprecated, removed, {"go.so": needs["go.so"]}))
    assert problems(removed, deprecated) == ""


@pytest.mark.parametrize(
    ("changelog", "expected"),
    [
        ("## 1.1.0 (today)\n- Added `speculative_new`.\n## 1.0.0\n- First.\n", ""),
        ("## 1.1.0\n- Added `speculative_newer`.\n## 1.0.0\n- speculative_new\n", "must name"),
        ("## 1.1.0\n\n## 1.0.0\n- First.\n", "needs a section"),
        ("## 1.1.01\n- Added `speculative_new`.\n", "needs a section"),
    ],
)
def test_the_changelog_names_each_change_under_its_version(changelog, expected):
    found = "".join(changelog_gate(changelog, "1.1.0", [Change("speculative_new", "added", False)]))
    assert expected in found
    assert bool(found) == bool(expected)
