"""The manual's examples run, its links lead somewhere, and it names all that there is."""

import re
import shlex
import subprocess
import sys

import pytest

from speculative_llama import runtime_info
from tests.cli.command import COMMAND
from tools import ROOT
from tools.smollm import smollm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


# Its examples need the frameworks, which a slow test installs.
FRAMEWORKS = ROOT / "docs/frameworks.md"


def examples(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_examples(blocks, folder, python=sys.executable):
    assert blocks
    (folder / "model.gguf").symlink_to(smollm("135M", "Q8_0"))
    (folder / "examples.py").write_text("\n".join(blocks))
    done = subprocess.run([python, "examples.py"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page.read_text()) and page != FRAMEWORKS],
    ids=lambda page: page.name,
)
def test_the_python_examples_run_in_order(page, tmp_path):
    run_examples(examples(page.read_text()), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", ["cli.md", "corpora.md", "caches.md"])
def test_the_commands_run_in_order(page, tmp_path):
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    script = "".join(block for block in blocks if "speculative " in block)
    assert script
    (tmp_path / "model.gguf").symlink_to(smollm("135M", "Q8_0"))
    (tmp_path / "docs").mkdir()
    for name in ("docs/a.txt", "notes.txt", "held-out.txt", "replies.jsonl", "chats.jsonl"):
        (tmp_path / name).write_text('"Your order has shipped, and it is on its way."\n' * 3)
    command = f'speculative() {{ {shlex.join(COMMAND)} "$@"; }}\n{script}'
    done = subprocess.run(["bash", "-ec", command], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]


def test_every_kind_and_option_is_described():
    text = (ROOT / "docs" / "kinds.md").read_text()
    info = runtime_info()
    assert [name for name in (*info.kinds, *info.options) if f"`{name}`" not in text] == []
