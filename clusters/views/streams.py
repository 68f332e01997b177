"""Downloads that are too long to hold in memory."""

import io
from collections.abc import Iterable, Iterator

from defusedcsv import csv
from django.http import StreamingHttpResponse


def as_csv_lines(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def streamed(parts: Iterator[str], name: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(parts, content_type=content_type, headers=headers)
