from collections import Counter

import pytest

from speculative_llama.bench.prompts import WORKLOADS, Prompt, read_prompts, sample_prompts

QUESTION = b'{"question_id": 7, "category": "qa", "turns": ["Why?", "And then?"]}\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "questions.jsonl"
        path.write_bytes(content)
        return read_prompts(path)

    return read


def test_the_built_in_prompts_cover_four_kinds_of_work_evenly():
    counts = Counter(prompt.category for prompt in read_prompts(WORKLOADS["unseen"]))
    assert counts == {"edit": 4, "grounded": 4, "reasoning": 4, "open": 4}


def test_a_file_saved_on_windows_gives_the_first_turn(read):
    content = b"\xef\xbb\xbf" + QUESTION.replace(b"\n", b"\r\n\r\n")
    assert read(content) == [Prompt("7", "qa", "Why?")]


def test_a_line_separator_inside_a_turn_does_not_end_the_line(read):
    content = '{"category": "qa", "turns": ["a\u2028b"]}'.encode()
    assert read(content) == [Prompt("line 1", "qa", "a\u2028b")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "no questions"),
        (QUESTION.decode().encode("utf-16"), "not UTF-8"),
        (QUESTION + QUESTION[:20], "line 2: .*one JSON object"),
        (QUESTION * 2, "line 2: question_id 7 is used twice"),
        (b'{"category": "qa", "turns": "Why?"}', "line 1: .*first turn"),
        (b'{"turns": ["Why?"]}', "line 1: .*category"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_samples_are_per_category_seeded_and_nested():
    prompts = [Prompt(str(n), "many" if n else "one", "?") for n in range(40)]
    sample = sample_prompts(prompts, 3, seed=1)
    assert Counter(prompt.category for prompt in sample) == {"one": 1, "many": 3}
    assert sample == sample_prompts(prompts, 3, seed=1) != sample_prompts(prompts, 3, seed=2)
    assert set(sample) < set(sample_prompts(prompts, 5, seed=1))
