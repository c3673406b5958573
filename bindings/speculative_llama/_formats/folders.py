"""The files of a folder that are meant to be read."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

# The patterns that apply from each folder down, outermost first.
type _Rules = Mapping[Path, GitIgnoreSpec]


def entries(folder: Path) -> Iterator[Path]:
    """In the order of their names, without hidden ones and those that git would ignore.

    A link to a folder is given, and not followed.
    """
    real, rules = folder.resolve(), dict[Path, GitIgnoreSpec]()
    checkout = next((each for each in (real, *real.parents) if (each / ".git").exists()), real)
    for parent in reversed(real.parents):
        if parent.is_relative_to(checkout):
            rules |= _rules_in(parent)
    # Whoever names an ignored folder wants what is in it.
    is_ignored = any(_is_ignored(each, rules) for each in (real, *real.parents))
    return (folder / path.relative_to(real) for path in _walk(real, {} if is_ignored else rules))


def _walk(folder: Path, rules: _Rules) -> Iterator[Path]:
    rules = {**rules, **_rules_in(folder)}
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or _is_ignored(entry, rules):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry, rules)
        else:
            yield entry


def _rules_in(folder: Path) -> _Rules:
    files = [folder / ".git/info/exclude", folder / ".gitignore"]
    texts = [file.read_text("utf-8-sig", "surrogateescape") for file in files if file.is_file()]
    lines = "\n".join(texts).splitlines()
    return {folder: GitIgnoreSpec.from_lines(filter(_is_pattern, lines))} if lines else {}


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_ignored(path: Path, rules: _Rules) -> bool:
    ending = "/" if path.is_dir(follow_symlinks=False) else ""
    for folder in reversed([folder for folder in rules if folder in path.parents]):
        verdict = rules[folder].check_file(path.relative_to(folder).as_posix() + ending).include
        if verdict is not None:
            return verdict
    return False
