import json

import pytest

from speculative_llama import FileError
from speculative_llama._formats import readers
from speculative_llama._formats.readers import read_documents

TEXTS = ["first\nof two lines", "caf\xe9 \u2028 \U0001f600"]
LINES = [json.dumps(TEXTS[0]), json.dumps({"id": 1, "text": TEXTS[1]}, ensure_ascii=False)]


def read(*paths, **options):
    return ["".join(document) for document in read_documents(paths, **options)]


def saved(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


@pytest.mark.parametrize(
    "form", ["{}\n{}\n", "{}\n{}", "\ufeff{}\r\n{}\r\n", "\n{} \n \n\t{}\n\n", "{}\r\ufeff{}\r"]
)
def test_jsonl_reads_alike_however_it_was_saved(tmp_path, form):
    assert read(saved(tmp_path / "a.JSONL", form.format(*LINES))) == TEXTS


@pytest.mark.parametrize("name", ["a.json", "a.JSON", "a.jsonl"])
@pytest.mark.parametrize("form", ["[{},{}]", "\ufeff\r\n[\r\n  {},\r\n  {}\r\n]\r\n"])
def test_a_json_array_gives_its_documents(tmp_path, name, form):
    assert read(saved(tmp_path / name, form.format(*LINES))) == TEXTS


CALL = {"function": {"name": "f", "arguments": '{"a": 1}'}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "assistant", "content": "Bye"},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize(
    "records",
    [
        [{"messages": CHAT}],
        [{"id": 1, "messages": CHAT[:1]}, {"messages": CHAT[1:]}],
        [CHAT],
        CHAT,
        [{"conversations": [{"from": "gpt", "value": text} for text in ("Hi", '{"a": 1}', "Bye")]}],
    ],
)
def test_a_chat_gives_its_messages(tmp_path, name, records):
    lines = "\ufeff" + "".join(f"{json.dumps(record)}\r\n" for record in records)
    assert read(saved(tmp_path / name, lines)) == ["Hi", '{"a": 1}', "Bye"]


def test_a_chat_with_something_else_for_a_message_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"line 1: .* is no message"):
        read(saved(tmp_path / "a.jsonl", '{"messages": [{"role": "user", "body": "Hi"}]}'))


def test_other_json_files_are_records_or_text(tmp_path):
    assert read(saved(tmp_path / "a.json", f"{LINES[1]}\n{LINES[0]}")) == TEXTS[::-1]
    assert read(saved(tmp_path / "package.json", '{"name": "a"}')) == ['{"name": "a"}']


def test_a_folder_follows_gitignore(tmp_path):
    for name in ("a.py", "secrets.yaml", "out/x", "src/b.py", "src/c.log", "src/keep.log", "src/d"):
        saved(tmp_path / name, name)
    saved(tmp_path / ".gitignore", "\ufeffsecrets.yaml\r\n*.log\r\n\\\r\n/out/\r\n")
    saved(tmp_path / "src/.gitignore", "!keep.log")
    saved(tmp_path / ".git/info/exclude", "d")
    assert read(tmp_path) == ["a.py", "src/b.py", "src/keep.log"]
    assert read(tmp_path / "src") == ["src/b.py", "src/keep.log"]
    assert read(tmp_path / "out", tmp_path / "secrets.yaml") == ["out/x", "secrets.yaml"]


def test_a_stray_jsonl_file_in_a_folder_is_skipped_and_named(tmp_path, caplog):
    saved(tmp_path / "events.jsonl", '"a"\n{"level": 1}')
    assert read(saved(tmp_path / "text", "kept").parent) == ["kept"]
    assert "events.jsonl, line 2" in caplog.text


def test_a_text_file_is_one_document_with_plain_line_ends(tmp_path):
    assert read(saved(tmp_path / "a.txt", "\ufeff" + "ab\r\n" * 50_000)) == ["ab\n" * 50_000]


def test_the_text_field_can_be_named(tmp_path):
    assert read(saved(tmp_path / "a.jsonl", '{"body": "b"}'), text_field="body") == ["b"]


def test_a_folder_gives_its_visible_text_files_in_order(tmp_path):
    for name in ("b.md", "a/z.py", ".git/config", ".hidden"):
        saved(tmp_path / name, name)
    saved(tmp_path / "c.jsonl", "\n".join(LINES))
    saved(tmp_path / "logo.png", b"\x89PNG\0")
    saved(tmp_path / "latin.txt", b"a" * 99_000 + b"\xe9 ")
    (tmp_path / "loop").symlink_to(tmp_path)
    skipped = []
    assert read(tmp_path, on_skip=lambda path, _: skipped.append(path)) == [
        "a/z.py",
        "b.md",
        *TEXTS,
    ]
    assert [path.name for path in skipped] == ["latin.txt", "logo.png", "loop"]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.jsonl", '"ok"\n\n{"text": ', "line 3: not JSON"),
        ("a.jsonl", '{"Text": "a"}', "line 1: no field 'text'.*'Text'"),
        ("a.jsonl", '{"text": null}', "null is not a string"),
        ("a.jsonl", "[1, 2]", "is not a string"),
        ("a.json", '["a",\n]', "not a whole JSON array.*line 1"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.jsonl", '"a"'.encode("utf-16"), "save it as UTF-8"),
        ("a.txt", "a".encode("utf-16-le"), "binary or UTF-16"),
        ("a.txt", "caf\xe9 ".encode("cp1252"), "a.txt is not UTF-8"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, name, contents, message):
    with pytest.raises(FileError, match=message):
        read(saved(tmp_path / name, contents))


def test_a_missing_file_is_refused_before_anything_is_read(tmp_path):
    with pytest.raises(FileError, match=r"cannot read .*absent"):
        next(read_documents([saved(tmp_path / "a.txt", "a"), tmp_path / "absent"]))


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(FileError, match="line 1: it has over 100 characters"):
        read(saved(tmp_path / "a.jsonl", json.dumps("a" * 200)))
