from dataclasses import replace

import pytest

from speculative_llama.bench.chart import draw_chart
from speculative_llama.bench.contenders import CONTENDERS, Contender
from speculative_llama.bench.flash_attention import Choice
from speculative_llama.bench.generation import Generation
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.prompts import Prompt
from speculative_llama.bench.report import build_report
from speculative_llama.bench.schedule import Run
from speculative_llama.bench.tables import format_report
from speculative_llama.model_settings import ModelSettings

EDIT, OTHER_EDIT, OPEN = Prompt("a", "edit", ""), Prompt("b", "edit", ""), Prompt("c", "open", "")
TEXT = "The sky is blue because air scatters short waves of light more than long ones."


def run(name, prompt, speed, repeat=0, **changes):
    """Two decoded tokens at `speed`, after a second's wait for the first."""
    generation = Generation([5, 6, 7], TEXT, 2, 2, 1.0, 2 / speed, request_seconds=1 + 2 / speed)
    return Run(name, prompt, repeat, replace(generation, **changes), 1)


def passes(name, prompt, *speeds):
    return [run(name, prompt, speed, repeat) for repeat, speed in enumerate(speeds)]


def report(runs, without_flash=()):
    names = dict.fromkeys(each.contender for each in runs)
    contenders = [CONTENDERS.get(name, Contender(name, "peer", command=(name,))) for name in names]
    prompts = list(dict.fromkeys(each.prompt for each in runs))
    plan = Plan(ModelSettings("model.gguf"), contenders, prompts, 3, runs[-1].repeat + 1)
    choices = {name: Choice(name not in without_flash, "trial") for name in names}
    return build_report(plan, runs, choices)


def spread(figure):
    return figure["lowest"]["all"], figure["all"], figure["highest"]["all"]


def test_speed_is_a_geometric_mean_of_equal_categories():
    runs = [run("plain", EDIT, 2), run("plain", OTHER_EDIT, 8), run("plain", OPEN, 25)]
    speed = report(runs)["contenders"]["plain"]["tokens_per_second"]
    assert speed["categories"] == pytest.approx({"edit": 4, "open": 25})
    assert speed["all"] == pytest.approx(10)


def test_a_figure_is_the_median_pass_between_the_lowest_and_the_highest():
    result = report(passes("plain", EDIT, 2, 90, 1))
    assert spread(result["contenders"]["plain"]["tokens_per_second"]) == pytest.approx((1, 2, 90))
    assert " 2.0 (1.0-90.0) " in format_report(result)


def test_ratios_are_taken_within_a_pass():
    speeds = {"plain": (1, 10, 100), "server": (2, 5, 200), "speculative": (4, 20, 300)}
    runs = [each for name in speeds for each in passes(name, EDIT, *speeds[name])]
    ours = report(runs)["contenders"]["speculative"]
    assert spread(ours["over_plain"]) == pytest.approx((2, 3, 4))
    assert spread(ours["over_best_peer"]) == pytest.approx((1.5, 2, 4))


def test_the_whole_request_includes_the_prompt():
    ours = report([run("plain", EDIT, 1), run("speculative", EDIT, 4)])["contenders"]["speculative"]
    assert ours["request_seconds"]["all"] == pytest.approx(1.5)
    assert ours["request_over_plain"]["all"] == pytest.approx(0.5)


def test_we_are_compared_with_each_categorys_best_peer_that_has_no_draft_model():
    speeds = {
        "plain": (2, 2),
        "server-ngram-simple": (9, 1),
        "fork": (4, 4),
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
    assert ours["over_best_peer"]["best_over_all"] == "fork"


@pytest.mark.parametrize("nonsense", ["", ",,,,\n\n,,, dock dock", "the the the the the the"])
def test_a_peer_that_writes_nonsense_is_flagged_and_is_not_the_best(nonsense, tmp_path):
    reworded = "Air scatters the short waves most, and so we see a blue sky."
    result = report(
        [
            run("plain", EDIT, 1),
            run("broken", EDIT, 99, tokens=[], text=nonsense),
            run("sound", EDIT, 2, tokens=[], text=reworded),
            run("speculative", EDIT, 4),
        ]
    )
    figures = result["contenders"]
    assert [name for name in figures if figures[name]["unrelated_to_plain"]] == ["broken"]
    assert figures["broken"]["prompts_equal_to_plain"] == 0
    assert figures["speculative"]["over_best_peer"]["best_over_all"] == "sound"
    assert "| broken (unrelated text) " in format_report(result)
    draw_chart(result, tmp_path / "chart.svg")
    assert "broken (unrelated text)" in (tmp_path / "chart.svg").read_text()


def test_an_answer_that_differs_in_any_pass_is_not_equal_to_plains():
    runs = [*passes("plain", EDIT, 1, 1), *passes("plain", OPEN, 1, 1)]
    runs += [*passes("server", EDIT, 1, 1), run("server", OPEN, 1)]
    figures = report([*runs, run("server", OPEN, 1, repeat=1, tokens=[5, 6, 8])])["contenders"]
    assert figures["server"]["prompts_equal_to_plain"] == 1


@pytest.mark.parametrize(
    ("changes", "n_equal"),
    [
        ({}, 1),
        ({"text": TEXT[:-6]}, 1),
        ({"text": TEXT[:-6], "decoded": 1}, 0),
        ({"text": TEXT.replace("long", "red")}, 0),
    ],
)
def test_a_peer_that_gives_no_token_ids_is_compared_by_its_text(changes, n_equal):
    figures = report([run("plain", EDIT, 1), run("fork", EDIT, 1, tokens=[], **changes)])
    assert figures["contenders"]["fork"]["prompts_equal_to_plain"] == n_equal


def test_tokens_are_compared_only_under_the_same_flash_attention():
    runs = [run(name, EDIT, 1) for name in ("plain", "kernel-alone", "speculative")]
    ours = report(runs, without_flash=["plain"])["contenders"]["speculative"]
    assert ours["prompts_equal_to_plain"] is None
    assert ours["prompts_equal_to_kernel_alone"] == 1


def test_a_prompt_that_anyone_ends_at_once_is_left_out_for_all():
    runs = [run("plain", EDIT, 1), run("plain", OPEN, 9), run("server", EDIT, 1)]
    result = report([*runs, run("server", OPEN, 1, tokens=[2], decoded=0)])
    assert result["contenders"]["plain"]["tokens_per_second"]["all"] == pytest.approx(1)
    assert "ended at once: prompts c" in format_report(result)


def test_a_peer_that_ends_every_answer_at_once_is_named():
    with pytest.raises(ValueError, match="from fork"):
        report([run("plain", EDIT, 1), run("fork", EDIT, 1, tokens=[], decoded=0)])
