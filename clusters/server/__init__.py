"""The web server, the workers and the scheduler, as production and the sandbox both run them."""


class StartError(Exception):
    """Says what keeps a process from starting, and what to do about it."""
