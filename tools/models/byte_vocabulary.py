"""A vocabulary in which a token is a byte, after three special ones."""

from gguf import TokenType

from .blueprint import Blueprint

UNKNOWN, BOS, EOS = range(3)
FIRST_BYTE = 3
VOCABULARY_SIZE = FIRST_BYTE + 256

CHAT_TEMPLATE = (
    "{{ bos_token }}"
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


def add_tokenizer(model: Blueprint, size: int = VOCABULARY_SIZE) -> None:
    """Add the byte vocabulary, filled up to `size` with words that no text is split into."""
    specials = [("<unk>", TokenType.UNKNOWN), ("<s>", TokenType.CONTROL)]
    specials.append(("</s>", TokenType.CONTROL))
    fillers = [(f"[{token}]", TokenType.NORMAL) for token in range(VOCABULARY_SIZE, size)]
    entries = specials + [_byte_entry(byte) for byte in range(256)] + fillers
    model.metadata |= {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": [text for text, _ in entries],
        "tokenizer.ggml.token_type": [int(kind) for _, kind in entries],
        "tokenizer.ggml.unknown_token_id": UNKNOWN,
        "tokenizer.ggml.bos_token_id": BOS,
        "tokenizer.ggml.eos_token_id": EOS,
        "tokenizer.ggml.add_bos_token": True,
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.chat_template": CHAT_TEMPLATE,
    }


def _byte_entry(byte: int) -> tuple[str, TokenType]:
    # SentencePiece spells a space this way; without the entry, text would not round-trip.
    if byte == ord(" "):
        return "\N{LOWER ONE EIGHTH BLOCK}", TokenType.NORMAL
    return f"<0x{byte:02X}>", TokenType.BYTE
