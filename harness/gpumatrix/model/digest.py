"""Short, stable names for values."""

import hashlib

import msgspec


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic", enc_hook=str)).hexdigest()[:20]
