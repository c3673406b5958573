"""Streams the documents of text files, JSONL files and folders."""

import contextlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from speculative_llama.errors import FileError

Document = str | Iterable[str]
"""A text, whole or in consecutive parts."""

MAX_LINE_CHARACTERS = 64 * 2**20


def _warn(path: Path) -> None:
    logging.getLogger(__name__).warning("Skipped %r: not a readable UTF-8 text file", str(path))


def read_documents(
    paths: Iterable[str | os.PathLike[str]],
    *,
    text_field: str = "text",
    progress: bool = False,
    on_skip: Callable[[Path], object] = _warn,
) -> Iterator[Document]:
    """One document for each text file, and for each line of a JSONL file.

    A folder gives its files in the order of their names, without hidden ones; those that are not
    UTF-8 text go to `on_skip`. `progress` draws a bar of bytes if stderr is a terminal.
    """
    files = [file for path in paths for file in _files(Path(path), on_skip)]
    total = sum(file.stat().st_size for file in files)
    hidden = None if progress else True
    with tqdm(total=total, desc="Reading", unit="B", unit_scale=True, disable=hidden) as bar:
        for file in files:
            if _is_jsonl(file):
                yield from _records(file, text_field, bar.update)
            else:
                yield _parts(file, bar.update)


def _files(path: Path, on_skip: Callable[[Path], object]) -> Iterator[Path]:
    with explained(path):
        if not path.is_dir():
            path.stat()
            yield path
            return
        for entry in sorted(path.iterdir()):
            if entry.name.startswith("."):
                continue
            if entry.is_dir() and not entry.is_symlink():
                yield from _files(entry, on_skip)
            elif entry.is_file() and (_is_jsonl(entry) or _is_text(entry)):
                yield entry
            else:
                on_skip(entry)


def _is_jsonl(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson")


def _is_text(path: Path) -> bool:
    """It reads the whole of a text file, which takes little beside tokenising it."""
    try:
        for _ in _parts(path, advance=lambda _: None):
            pass
    except FileError:
        return False
    return True


def _parts(path: Path, advance: Callable[[int], object], *, lines: bool = False) -> Iterator[str]:
    with explained(path), path.open(encoding="utf-8-sig") as file:
        while part := file.readline(MAX_LINE_CHARACTERS + 1) if lines else file.read(2**16):
            if "\0" in part:
                raise FileError(f"{path} is binary or UTF-16; save it as UTF-8 text")
            advance(len(part.encode()))
            yield part


def _records(path: Path, text_field: str, advance: Callable[[int], object]) -> Iterator[str]:
    for number, line in enumerate(_parts(path, advance, lines=True), 1):
        try:
            if not line.isspace():
                yield _text_of(line, text_field)
        except (ValueError, RecursionError) as error:
            raise FileError(f"{path}, line {number}: {error}") from None


def _text_of(line: str, text_field: str) -> str:
    if len(line) > MAX_LINE_CHARACTERS:
        raise ValueError(f"it has over {MAX_LINE_CHARACTERS:,} characters; save it as a text file")
    try:
        # Files that were joined keep their byte order marks.
        record = json.loads(line.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON ({error.msg}, column {error.colno}); give one string or object a line"
        ) from None
    if isinstance(record, dict):
        if text_field not in record:
            fields = ", ".join(map(repr, list(record)[:10])) or "none"
            raise ValueError(f"no field {text_field!r}; name the text field (it has: {fields})")
        record = record[text_field]
    if not isinstance(record, str):
        raise ValueError(
            f"{json.dumps(record)[:40]} is not a string; give a string, or an object with one "
            f"in {text_field!r}"
        )
    return record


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
