import hashlib
from functools import cache
from pathlib import Path


@cache
def code_version() -> str:
    """A digest of dbmine's source. Two checkouts can differ under one version number."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(source.read_text("utf-8").encode())
    return digest.hexdigest()
