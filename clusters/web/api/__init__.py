"""JSON for pipelines. A token can ask for a change and read; deciding happens on the page."""

from clusters.web.api.operations import api

__all__ = ["api"]
