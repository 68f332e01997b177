"""The dashboard: one Django app."""
