"""Renders the header as docs/c-reference.md."""

from tools.header import Declaration, Header


def reference_page(header: Header, notice: str) -> str:
    rows = "".join(_row(each) for each in header.declarations)
    return (
        f"# The C ABI's declarations\n\n<!-- {notice} -->\n\n"
        "[c-abi.md](c-abi.md) has the rules that hold for all of them.\n\n"
        f"| Declaration | Since | Contract |\n|---|---|---|\n{rows}"
    )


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
