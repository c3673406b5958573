"""The text of tokens."""

import ctypes
import functools
from collections.abc import Sequence

import llama_cpp

from speculative_llama._compat.objects import Model
from speculative_llama.errors import ArgumentError


class CachingDetokenizer:
    """`Llama`'s own, but for refusing unknown ids and keeping tokens of over 32 bytes."""

    def __init__(self, model: Model) -> None:
        vocab, n_vocab = model.vocab, llama_cpp.llama_vocab_n_tokens(model.vocab)
        self._bos = llama_cpp.llama_vocab_bos(vocab)

        @functools.cache
        def piece(token: int, special: bool) -> bytes:
            if not 0 <= token < n_vocab:  # llama.cpp would abort
                raise ArgumentError(
                    f"token id {token} is out of range; the vocabulary has ids 0 to {n_vocab - 1}"
                )
            size = -32
            while size < 0:
                room = ctypes.create_string_buffer(-size)
                size = llama_cpp.llama_token_to_piece(vocab, token, room, -size, 0, special)
            return room.raw[:size]

        self._piece = piece

    def __call__(self, tokens: Sequence[int], special: bool) -> bytes:
        text = b"".join([self._piece(token, special) for token in tokens])
        return text.removeprefix(b" ") if len(tokens) > 0 and tokens[0] == self._bos else text
