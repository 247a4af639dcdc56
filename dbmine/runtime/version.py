import hashlib
from functools import cache
from pathlib import Path

import dbmine_crawler


@cache
def code_version() -> str:
    """A digest of dbmine's source and the crawler's. Two checkouts can differ under one version number."""
    digest = hashlib.sha256()
    for package in Path(__file__).parents[1], Path(dbmine_crawler.__file__).parent:
        for source in sorted(package.rglob("*.py"), key=Path.as_posix):
            digest.update(source.read_text("utf-8").encode())
    return digest.hexdigest()
