import re
import signal

from speculative_llama import Corpora, Vocabulary, cli
from tests.cli.command import COMMAND, refusal, succeeds
from tests.models import model_path
from tests.support import PROFILE


def build(*arguments):
    return [*COMMAND, "corpus", "build", "-m", model_path("dense"), "-t", "1", *arguments]


def test_a_built_index_is_described_loaded_and_checked(tmp_path):
    (tmp_path / "a.txt").write_text("hello")
    (tmp_path / "b.jsonl").write_text('"ab"\n{"body": "c"}\n')
    (tmp_path / "c\x1b[2J.png").write_bytes(b"\0")
    index, info = tmp_path / "out.index", [*COMMAND, "corpus", "info"]
    output, errors = succeeds(build(tmp_path, "-o", index, "--text-field", "body"))
    assert re.search(r"documents: +3\ntokens: +8\n", output)
    assert "Skipped" in errors and "\x1b" not in errors
    assert succeeds([*info, index])[0] == output
    assert Corpora(Vocabulary.load(model_path("dense"))).add("built", path=index) == 8
    assert "another vocabulary" in refusal([*info, index, "-m", model_path("other-tokens")])
    index.write_bytes(index.read_bytes()[:-1] + b"\0")
    assert "damaged" in refusal([*info, index])


def test_a_refused_build_overwrites_nothing(tmp_path):
    text, index = tmp_path / "a.jsonl", tmp_path / "index"
    text.write_text('"fine"')
    assert "is not an index" in refusal(build(text, "-o", text))
    succeeds(build(text, "-o", index))
    before = index.read_bytes()
    text.write_text('"fine"\nnot JSON')
    assert "a.jsonl, line 2" in refusal(build(text, "-o", index))
    assert index.read_bytes() == before


def test_generate_drafts_from_a_corpus(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def generate(*more):
        arguments = ["-m", model_path("dense"), "-t", "1", "-n", "30", "--temperature", "0"]
        assert (
            cli.main(["generate", *arguments, "--cost-profile", PROFILE, "--raw", "Hello", *more])
            == 0
        )
        answer, report = capsys.readouterr()
        return answer, int(re.search(r"(\d+) of \d+ drafted", report)[1])

    answer, accepted_without = generate()
    (tmp_path / "answer.txt").write_text(f"Hello{answer}")
    output, accepted = generate("--corpus", str(tmp_path / "answer.txt"))
    assert output == answer and accepted >= accepted_without + 10
