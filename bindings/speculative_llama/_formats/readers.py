"""Streams the documents of text files, JSONL files and folders."""

import contextlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from speculative_llama._formats.folders import entries
from speculative_llama.errors import FileError

Document = str | Iterable[str]
"""A text, whole or in consecutive parts."""

MAX_LINE_CHARACTERS = 64 * 2**20
MAX_ARRAY_BYTES = 256 * 2**20

_PART = 2**16

type _Advance = Callable[[int], object]


def _warn(path: Path, cause: str) -> None:
    logging.getLogger(__name__).warning("Skipped %r: %r", str(path), cause)


def read_documents(
    paths: Iterable[str | os.PathLike[str]],
    *,
    text_field: str = "text",
    progress: bool = False,
    on_skip: Callable[[Path, str], object] = _warn,
) -> Iterator[Document]:
    """One document for each text file, record of JSONL or of a JSON array, or message of a chat.

    A folder gives its `entries`; those that cannot be read go to `on_skip`, with the cause.
    `progress` draws a bar of bytes if stderr is a terminal.
    """
    files = [file for path in paths for file in _files(Path(path), text_field, on_skip)]
    total = sum(file.stat().st_size for file in files)
    hidden = None if progress else True
    with tqdm(total=total, desc="Reading", unit="B", unit_scale=True, disable=hidden) as bar:
        for file in files:
            yield from _documents(file, text_field, bar.update)


def _files(path: Path, text_field: str, on_skip: Callable[[Path, str], object]) -> Iterator[Path]:
    with explained(path):
        if not path.is_dir():
            path.stat()
            yield path
            return
        for entry in entries(path):
            try:
                if not entry.is_file():
                    raise FileError("it is not a plain file")
                # Reading it twice takes little beside tokenising it.
                for document in _documents(entry, text_field, advance=lambda _: None):
                    for _ in () if isinstance(document, str) else document:
                        pass
            except FileError as error:
                on_skip(entry, str(error))
            else:
                yield entry


def _documents(path: Path, text_field: str, advance: _Advance) -> Iterator[Document]:
    suffix = path.suffix.lower()
    is_jsonl = suffix in (".jsonl", ".ndjson")
    start = _first_line(path) if is_jsonl or suffix == ".json" else ""
    if start.startswith("[") and (records := _array(path, is_jsonl)) is not None:
        for number, record in enumerate(records, 1):
            try:
                yield from _texts_of(record, text_field)
            except ValueError as error:
                raise FileError(f"{path}, item {number}: {error}") from None
        advance(path.stat().st_size)
    elif is_jsonl or _is_record(start, text_field):
        yield from _records(path, text_field, advance)
    else:
        yield _parts(path, advance)


def _first_line(path: Path) -> str:
    """Nothing for a pipe, which can be read only once."""
    lines = _parts(path, lambda _: None, lines=True) if path.is_file() else ()
    return next(filter(None, map(str.strip, lines)), "")


def _is_record(line: str, text_field: str) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(record := json.loads(line), dict) and (
            text_field in record or _messages_of(record) is not None
        )
    return False


def _array(path: Path, may_be_lines: bool) -> list[object] | None:
    """None if the file is not one JSON value, and may be one for each line."""
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise FileError(f"{path} is an array of over {MAX_ARRAY_BYTES:,} bytes; save it as JSONL")
    text = "".join(_parts(path, lambda _: None))
    try:
        return list(json.loads(text))
    except (ValueError, RecursionError) as error:
        if may_be_lines:
            return None
        raise FileError(f"{path} is not a whole JSON array ({error}); correct it") from None


def _parts(path: Path, advance: _Advance, *, lines: bool = False) -> Iterator[str]:
    with explained(path), path.open(encoding="utf-8-sig") as file:
        n_read = 0
        while part := file.readline(MAX_LINE_CHARACTERS + 1) if lines else file.read(_PART):
            if "\0" in part:
                raise FileError(f"{path} is binary or UTF-16; save it as UTF-8 text")
            if (n_read := n_read + len(part.encode())) >= _PART:
                advance(n_read)
                n_read = 0
            yield part
        advance(n_read)


def _records(path: Path, text_field: str, advance: _Advance) -> Iterator[str]:
    for number, line in enumerate(_parts(path, advance, lines=True), 1):
        try:
            if not line.isspace():
                yield from _texts_of(_parsed(line), text_field)
        except (ValueError, RecursionError) as error:
            raise FileError(f"{path}, line {number}: {error}") from None


def _parsed(line: str) -> object:
    if len(line) > MAX_LINE_CHARACTERS:
        raise ValueError(f"it has over {MAX_LINE_CHARACTERS:,} characters; save it as a text file")
    try:
        # Files that were joined keep their byte order marks.
        return json.loads(line.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON ({error.msg}, column {error.colno}); give one string or object a line"
        ) from None


def _texts_of(record: object, text_field: str) -> list[str]:
    if isinstance(record, dict) and text_field in record:
        record = record[text_field]
    elif isinstance(record, dict) and _messages_of(record) is None:
        fields = ", ".join(map(repr, list(record)[:10])) or "none"
        raise ValueError(f"no field {text_field!r}; name the text field (it has: {fields})")
    if isinstance(record, str):
        return [record]
    if (messages := _messages_of(record)) is None:
        raise ValueError(
            f"{json.dumps(record)[:40]} is not a string; give a string, or an object with one "
            f"in {text_field!r}"
        )
    return [text for message in messages for text in _texts_in_message(message)]


def _messages_of(record: object) -> list[Any] | None:
    """Of a chat in OpenAI's or ShareGPT's form, a list of such messages, or one."""
    match record:
        case {"messages": list() as messages} | {"conversations": list() as messages}:
            return messages
        case {"role": str()} | {"from": str(), "value": _}:
            return [record]
        case [{"role": _} | {"from": _}, *_]:
            return [*record]
    return None


def _texts_in_message(message: object) -> Iterator[str]:
    """Its text and the arguments of its tool calls. Images and the like are passed over."""
    if not (isinstance(message, dict) and message.keys() & {"content", "value", "tool_calls"}):
        raise ValueError(f"{json.dumps(message)[:40]} is no message; give an object with a content")
    fields = [message.get(key) for key in ("reasoning_content", "content", "value", "tool_calls")]
    for part in (part for each in fields for part in (each if isinstance(each, list) else [each])):
        match part:
            case (
                (str() as text)
                | {"text": str() as text}
                | {"function": {"arguments": str() as text}}
            ):
                yield text
            case {"function": {"arguments": dict() as arguments}}:
                yield json.dumps(arguments, ensure_ascii=False)


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns a failure to read `path` into a FileError."""
    try:
        yield
    except FileError:
        raise
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
