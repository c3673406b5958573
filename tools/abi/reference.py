"""Renders the header as the list of declarations in docs/c-abi.md."""

from tools import UnusableInput
from tools.header import Declaration, Header

MARKER = "<!-- `python -m tools.abi generate` writes the rest of this page from the header. -->\n"


def with_reference(page: str, header: Header) -> str:
    """The page with a fresh list after its marker."""
    prose, marker, _ = page.partition(MARKER)
    if not marker:
        raise UnusableInput(f"docs/c-abi.md must have the line {MARKER.strip()}")
    rows = "".join(_row(each) for each in header.declarations)
    return f"{prose}{marker}\n| Declaration | Since | Contract |\n|---|---|---|\n{rows}"


def _row(declaration: Declaration) -> str:
    code = f"`{declaration.spelling.removeprefix('#define ')}`"
    if declaration.fields:
        members = [
            f"`{field.text}`" + (f" ({field.since})" if field.since > declaration.since else "")
            for field in declaration.fields
        ]
        code = "<br>&emsp;".join([f"`struct {declaration.name}`", *members])
    contract = declaration.comment.replace(f"Since {declaration.since}.", "").strip()
    escaped = contract.replace("|", r"\|").replace("*", r"\*")
    return f"| {code} | {declaration.since} | {escaped} |\n"
