"""The most that one request may hold."""

ID_LENGTH = 256
FOOTPRINTS = 10_000
FILTER_ROWS = 50_000
LINK_SECONDS = 30 * 24 * 3600

BODY_BYTES = 1 << 20
_LARGER_BODIES = {"filter": 16 << 20, "models": 64 << 20, "policy": 256 << 20}


def body_bytes(resource: str) -> int:
    """By the first part of the path after /v1. Only the platform can reach the larger ones."""
    return _LARGER_BODIES.get(resource, BODY_BYTES)
