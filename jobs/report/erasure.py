"""Take users out of a stored report. All that it says of one is in the <article> that bears their label."""

import hashlib
import re
from collections.abc import Container
from pathlib import Path

from nightrec.jobs import storage

ARTICLE = re.compile(r'<article data-user="(\w+)">.*?</article>', re.DOTALL)


def label(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()


def erase(report: Path, labels: Container[str]) -> None:
    page = report.read_text(encoding="utf-8")
    if (left := ARTICLE.sub(lambda found: "" if found[1] in labels else found[0], page)) != page:
        storage.write_text(report, left)
