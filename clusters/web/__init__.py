"""Everything that answers HTTP: pages, the JSON API, sign-in and middleware."""
