from django.core.management.base import BaseCommand


class Command(BaseCommand):
    """Leaves Django's own options out of --help, and its checks of the source out of the start."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }
