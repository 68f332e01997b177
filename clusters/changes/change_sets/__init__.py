"""One change over many clusters. Read edits.py, opening.py and stages.py, in that order."""
