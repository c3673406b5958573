"""Who may call the server."""

import secrets
from urllib.parse import urlsplit

from fastapi import Request
from starlette.exceptions import HTTPException

from speculative_llama.server.settings import KEYLESS_REMEDY, ServerSettings, is_loopback


def admit(request: Request, settings: ServerSettings, needs_key: bool) -> None:
    """It reads only the headers. With no key, only this machine's own programs are served."""
    headers = request.headers
    if settings.api_key is not None:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(key.strip().encode("latin-1"), settings.api_key.encode())
        if needs_key and not (is_right and scheme.lower() == "bearer"):
            raise HTTPException(401, "Invalid API key")
        return
    host, origin = headers.get("host", "localhost"), headers.get("origin")
    is_own_page = origin is None or urlsplit(origin).netloc == host
    if not (is_own_page or {origin, "*"} & set(settings.allow_origins)):
        raise HTTPException(403, "this web page may not call the server; add it to allow_origins")
    if settings.allow_keyless:
        return
    # Ray Serve and proxies choose the address that is listened on, so each request is judged.
    clients = [request.client.host] if request.client else ["unknown"]
    clients += filter(None, headers.get("x-forwarded-for", "").replace(" ", "").split(","))
    if not all(map(is_loopback, clients)):
        raise HTTPException(403, f"the request came from another machine; {KEYLESS_REMEDY}")
    # A web page can point a name of its own at this machine.
    name = urlsplit(f"//{host}").hostname or ""
    if not (is_loopback(name) or name in ("0.0.0.0", "::")):
        raise HTTPException(403, f"the Host header is not this machine's; {KEYLESS_REMEDY}")
