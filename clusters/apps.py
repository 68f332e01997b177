from django.apps import AppConfig
from django.contrib.auth import signals


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from clusters.identity import sessions

        signals.user_logged_in.connect(sessions.signed_in)
        signals.user_logged_out.connect(sessions.signed_out)
        signals.user_login_failed.connect(sessions.sign_in_failed)
