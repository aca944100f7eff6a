"""The platform's token, and signed links that open one person's data for a while."""

import hashlib
import hmac
import os
import re
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from itsdangerous import BadData, URLSafeSerializer

from traitveil.errors import InputError

TOKEN_VARIABLE = "TRAITVEIL_TOKEN"
_TOKEN = re.compile(r"[!-~]+")


def platform_token(state: Path) -> tuple[str, str]:
    """The token, and where it came from. Without one in the environment, it is made once and kept in the folder."""
    token, source = os.environ.get(TOKEN_VARIABLE, "").strip(), f"${TOKEN_VARIABLE}"
    if not token:
        path = state / "token"
        if not path.exists():
            # Linking publishes the file whole, and only once if two instances start together.
            with tempfile.NamedTemporaryFile("w", dir=state) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.link(draft.name, path)
        token, source = path.read_text(encoding="utf-8", errors="replace").strip(), str(path)
    if not _TOKEN.fullmatch(token):
        raise InputError(f"the token in {source} must be printable ASCII with no spaces")
    return token, source


class Credentials:
    def __init__(self, token: str, secret: bytes) -> None:
        self._token = token.encode()
        # Both go into the key: a new token ends all links, and a link gives no way to guess a weak token.
        key = hmac.digest(secret, self._token, "sha256")
        self._signer = URLSafeSerializer(key, salt="link", signer_kwargs={"digest_method": hashlib.sha256})

    def is_platform(self, presented: bytes) -> bool:
        return hmac.compare_digest(presented, self._token)

    def link_for(self, user: str, seconds: int) -> tuple[str, int]:
        """A link's credential, and when it expires in seconds since the epoch."""
        expires = int(time.time()) + seconds
        return self._signer.dumps([user, expires]), expires

    def person_of(self, presented: bytes) -> str | None:
        """Whose link this is, if it is genuine and has not expired."""
        try:
            user, expires = self._signer.loads(presented)
        except BadData:
            return None
        return user if time.time() < expires else None
