"""Reading a page as its user does."""

import html
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from clusters.inventory import scans
from planner import api

MARKUP = '<img src=x onerror="alert(1)">'


def text_of(response):
    assert response.status_code == 200
    return " ".join(html.unescape(strip_tags(response.text.replace("><", "> <"))).split())


def buttons_of(response):
    """Each act that the page offers, and whether its button is enabled."""
    found = re.findall(r'<button [^>]*name="act" value="(\w+)"([^>]*)>', response.text)
    return {act: " disabled" not in rest for act, rest in found}


def queries_of(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries)


def store_scan(account, region="us-east-1", **seen):
    scan, _ = account.scans.get_or_create(region=region)
    scans.finish_scan(scan, api.Inventory(account=account.aws_id, region=region, **seen))
