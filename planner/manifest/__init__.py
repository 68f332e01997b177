"""Manifest text in, models and findings out; and edits that keep the rest of the text."""
