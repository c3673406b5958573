import random
import shutil
from pathlib import Path

import pytest

import speculative_llama
from speculative_llama import CallOrderError, FileError
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.upstream import llama_cpp_source
from tests import support
from tests.models import model_path

SOURCE = "".join(path.read_text() for path in Path(speculative_llama.__file__).parent.glob("*.py"))


def whole(vocabulary, text):
    return vocabulary.model.tokenize(text.encode(), add_bos=False, special=True)


@pytest.mark.parametrize("name", ["llama-spm", "gpt-2"])
def test_documents_cut_into_pieces_get_the_tokens_of_the_whole(name):
    vocabulary = Vocabulary.load(llama_cpp_source() / "models" / f"ggml-vocab-{name}.gguf")
    texts = [SOURCE[:40_000], "", "short </s>", SOURCE[:20_000]]
    parts = (texts[-1][at : at + 999] for at in range(0, 20_000, 999))
    tokens = vocabulary.tokenize([*texts[:-1], parts], threads=2)
    assert [each.tolist() for each in tokens] == [whole(vocabulary, text) for text in texts]


@pytest.mark.parametrize("name", ["llama-spm", "llama-bpe", "gpt-2", "phi-3", "bert-bge", "qwen2"])
def test_short_documents_get_the_tokens_of_each_alone(name):
    vocabulary = Vocabulary.load(llama_cpp_source() / "models" / f"ggml-vocab-{name}.gguf")
    chance = random.Random(0)
    words = [*SOURCE.split()[:99], " ", "\n", "<", ">", "<|end|>", "é", "12"]
    texts = ["".join(chance.choices(words, k=chance.randrange(5))) for _ in range(600)]
    texts[300:302] = ["a</s>b<|endoftext|>c<|end_of_text|>[SEP]", "</"]
    tokens = vocabulary.tokenize(texts, threads=2)
    assert [each.tolist() for each in tokens] == [whole(vocabulary, text) for text in texts]


def test_text_without_word_breaks_loses_nothing():
    [tokens] = Vocabulary.load(model_path("dense")).tokenize(["x" * 20_000 + "\ud83d"])
    assert bytes((tokens - 3).tolist()) == b"x" * 20_000 + b"?"


@support.isolated
def test_closing_the_model_stops_tokenising():
    model = support.load("dense")
    tokens = Vocabulary(model).tokenize(["word " * 100] * 1000)
    next(tokens)
    model.close()
    with pytest.raises(CallOrderError, match="closed"):
        list(tokens)


def test_a_file_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(FileError, match="no model file"):
        Vocabulary.load(tmp_path / "a.gguf")
    with pytest.raises(FileError, match="give a GGUF model"):
        Vocabulary.load(shutil.copy(__file__, tmp_path / "a.gguf"))
