import pytest

from speculative_llama.bench.contenders import CONTENDERS
from speculative_llama.bench.generation import Generation
from speculative_llama.bench.prompts import Prompt
from speculative_llama.bench.report import build_report
from speculative_llama.bench.schedule import Plan, Run
from speculative_llama.bench.tables import format_report
from speculative_llama.model_settings import ModelSettings

EDIT, OTHER_EDIT, OPEN = Prompt("a", "edit", ""), Prompt("b", "edit", ""), Prompt("c", "open", "")


def run(name, prompt, speed, tokens=(5, 6, 7)):
    """Two decoded tokens at `speed`, after a long wait for the first."""
    return Run(name, prompt, 0, Generation(list(tokens), 100.0, 2 / speed, steps=2), 1)


def report(runs):
    contenders = [CONTENDERS[name] for name in dict.fromkeys(each.contender for each in runs)]
    prompts = list(dict.fromkeys(each.prompt for each in runs))
    return build_report(Plan(ModelSettings("model.gguf"), contenders, prompts, 3), runs)


def test_speed_is_a_median_of_repeats_then_a_geometric_mean_of_equal_categories():
    repeats = [run("plain", EDIT, speed) for speed in (1, 2, 90)]
    figures = report([*repeats, run("plain", OTHER_EDIT, 8), run("plain", OPEN, 25)])["contenders"]
    speed = figures["plain"]["tokens_per_second"]
    assert speed["categories"] == pytest.approx({"edit": 4, "open": 25})
    assert speed["all"] == pytest.approx(10)


def test_we_are_compared_with_each_categorys_best_peer_that_has_no_draft_model():
    speeds = {
        "plain": (2, 2),
        "server-ngram-simple": (9, 1),
        "server-ngram-mod": (4, 4),
        "server-draft": (50, 50),
        "speculative": (18, 2),
    }
    runs = [
        run(name, prompt, speed)
        for name, pair in speeds.items()
        for prompt, speed in zip((EDIT, OPEN), pair, strict=True)
    ]
    ours = report(runs)["contenders"]["speculative"]
    assert ours["over_plain"]["all"] == pytest.approx(3)
    assert ours["over_best_peer"]["categories"] == pytest.approx({"edit": 2, "open": 0.5})
    assert ours["over_best_peer"]["all"] == pytest.approx(1.5)
    assert ours["over_best_peer"]["best_over_all"] == "server-ngram-mod"


def test_an_answer_that_differs_in_any_repeat_is_not_equal_to_plains():
    runs = [run(name, prompt, 1) for name in ("plain", "server") for prompt in (EDIT, OPEN)]
    figures = report([*runs, run("server", OPEN, 1, tokens=(5, 6, 8))])["contenders"]
    assert figures["server"]["prompts_equal_to_plain"] == 1


def test_a_prompt_that_anyone_ends_at_once_is_left_out_for_all():
    runs = [run("plain", EDIT, 1), run("plain", OPEN, 9), run("server", EDIT, 1)]
    result = report([*runs, run("server", OPEN, 1, tokens=(2,))])
    assert result["contenders"]["plain"]["tokens_per_second"]["all"] == pytest.approx(1)
    assert "ended at once: prompts c" in format_report(result)
