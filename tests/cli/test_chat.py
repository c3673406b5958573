import os
import re
import subprocess

import pytest

from speculative_llama.model_settings import ModelSettings
from tests.cli.command import COMMAND, run, succeeds, with_model
from tests.models import model_path
from tools.smollm import smollm


def chat(*arguments):
    return with_model("chat", "--temperature", "0", "-n", "12", *arguments)


def test_a_piped_conversation_equals_the_classs():
    llm = ModelSettings(
        str(smollm("135M", "Q8_0")), context=512, threads=1, flash_attention="auto"
    ).load_speculative()
    messages, replies = [{"role": "system", "content": "You are a sailor."}], []
    for question in ("My name is Zoë.", "What is my name?"):
        messages.append({"role": "user", "content": question})
        reply = llm.create_chat_completion(messages, temperature=0, max_tokens=12)
        messages.append(reply["choices"][0]["message"])
        replies.append(messages[-1]["content"].removesuffix("\n") + "\n")
    lines = "\ufeffMy name is Zoë.\r\n\r\nWhat is my name?\n/clear\nMy name is Zoë.\n/exit\nMore?\n"
    output, errors = succeeds(chat("-sys", "You are a sailor."), lines.encode())
    assert output == "".join([*replies, replies[0]])
    assert errors.count("tokens/s") == 3
    assert re.match(r"model: .*\nkernel: .*\nkinds: +auto, suffix\n", errors)


def test_old_turns_make_room_and_a_message_that_cannot_fit_is_refused():
    command = [*COMMAND, "chat", "-m", model_path("hybrid"), "-c", "256", "-t", "1", "-n", "20"]
    _, errors = succeeds(command, b"A question of some length, to fill the context?\n" * 8)
    assert errors.count("tokens/s") == 8
    assert "oldest turns are left out" in errors
    status, _, errors = run(command, b"word " * 100)
    assert (status, "exceed context" in errors) == (1, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_has_line_editing_and_colours():
    screen, terminal = os.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = [*COMMAND, "chat", "-m", model_path("dense"), "-t", "1", "-n", "99", "--temp", "0"]

    def shown_until(text):
        shown = b""
        while text not in shown:
            shown += os.read(screen, 4096)
        return shown

    with subprocess.Popen(command, env=environment, **ends) as process:
        os.close(terminal)
        try:
            shown_until(b"\x1b[?2004h")  # the editor asks for bracketed paste
            os.write(screen, b"Hello\r")
            assert b"\x1b[32m" in shown_until(b"\x1b[?2004h")
            os.write(screen, b"exit\x01/\r")  # Ctrl-A goes to the line's start
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(screen)
