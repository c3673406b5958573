"""The tokens of a prompt."""

import warnings

import llama_cpp

from speculative_llama.errors import ArgumentError


class PromptTooLongError(ArgumentError):
    """Its message is `Llama`'s, which programs look for."""


def prompt_tokens(llm: llama_cpp.Llama, prompt: str | list[int], suffix: str | None) -> list[int]:
    vocab, bos = llama_cpp.llama_model_get_vocab(llm.model), llm.token_bos()
    assert vocab is not None
    marks = [llama_cpp.llama_vocab_fim_pre(vocab), llama_cpp.llama_vocab_fim_suf(vocab)]
    marks.append(llama_cpp.llama_vocab_fim_mid(vocab))
    if -1 in marks:
        if suffix:
            raise ArgumentError("this model has no tokens for filling in; leave suffix out")
        suffix = None
    if isinstance(prompt, str):
        tokens = (
            llm.tokenize(prompt.encode(), add_bos=False, special=suffix is None) if prompt else []
        )
    else:
        tokens = list(prompt)
    if suffix is not None:
        parts = [[marks[0], *tokens], [marks[1], *_suffix_tokens(llm, suffix)]]
        first, second = reversed(parts) if llm.spm_infill else parts
        tokens = [*first, *second, marks[2]]
    if isinstance(prompt, str) or suffix is not None:
        if llama_cpp.llama_vocab_get_add_bos(vocab) and bos != -1:
            tokens.insert(0, bos)
        if (separator := llama_cpp.llama_vocab_sep(vocab)) != -1:
            tokens.append(separator)
        elif llama_cpp.llama_vocab_get_add_eos(vocab):
            tokens.append(llm.token_eos())
    if tokens[:2] == [bos, bos]:
        text = "the prompt has a duplicate leading BOS token, which makes replies worse; remove one"
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    if not tokens:
        raise ArgumentError(
            "the prompt is empty, and this model has no token to start with; give some text"
        )
    if len(tokens) >= llm.n_ctx():
        raise PromptTooLongError(
            f"Requested tokens ({len(tokens)}) exceed context window of {llm.n_ctx()}"
        )
    return tokens


def _suffix_tokens(llm: llama_cpp.Llama, suffix: str) -> list[int]:
    """A tokenizer that puts a space first gets a symbol before the text, to put it on."""
    has_space = llm.metadata.get("tokenizer.ggml.add_space_prefix", "true") == "true"
    text = "\u263a" + suffix if has_space else suffix
    return llm.tokenize(text.encode(), add_bos=False)[2 * has_space :] if suffix else []
