"""`speculative serve` reuses as much of a chat as llama.cpp's server does."""

import pytest

from tests.llama_server import running as theirs
from tests.server import running as ours
from tests.server.test_conversations import ask, chat_with_titles, user
from tools.models import model_file

pytestmark = pytest.mark.slow

SYSTEM = {
    "role": "system",
    "content": " ".join(f"Rule {n}: answer briefly, and name a harbour." for n in range(60)),
}
QUESTIONS = [
    f"Tell me about the tides at {town}."
    for town in ["Brest", "Cadiz", "Dover", "Emden", "Faro", "Genoa"]
]


def test_with_no_flags_a_chat_with_titles_decodes_about_as_many_tokens():
    model, counts = model_file("SmolLM2-135M", "Q8_0"), []
    no_flags = dict.fromkeys(ours.model_settings()) | {"model": model}
    for running in (theirs.running(model), ours.running(**no_flags)):
        with running as server:
            turns, titles = chat_with_titles(server, SYSTEM, QUESTIONS, max_tokens=64)
            # Titles share only the template's opening, which ours must not reuse.
            counts.append([sum(n_decoded for _, n_decoded in each) for each in (turns, titles)])
            n_for_a_stranger = ask(server, [SYSTEM, user("Who was here?")])[1]
    print("Tokens decoded for the turns and the titles, by theirs and by ours:", counts)
    assert counts[1][0] <= 1.1 * counts[0][0]
    assert n_for_a_stranger == 0
