"""Replies that a browser saves as a file."""

import io
from collections.abc import Iterable, Iterator

from defusedcsv import csv
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header


def saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}


def download(text: str, name: str, content_type: str) -> HttpResponse:
    return HttpResponse(text, f"{content_type}; charset=utf-8", headers=saved_as(name))


def streamed(parts: Iterator[str], name: str, content_type: str) -> StreamingHttpResponse:
    """For what is too long to hold in memory."""
    return StreamingHttpResponse(parts, content_type=content_type, headers=saved_as(name))


def as_csv_lines(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()
