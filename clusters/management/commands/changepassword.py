from typing import Any

from django.contrib.auth.management.commands import changepassword

from clusters.management.user_changes import recorded


class Command(changepassword.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        with recorded("set a new password for {}"):
            return super().execute(*args, **options)
