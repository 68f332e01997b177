from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from clusters.management.user_changes import NEW_ADMINISTRATOR, recorded


class Command(createsuperuser.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        with recorded(NEW_ADMINISTRATOR):
            return super().execute(*args, **options)
