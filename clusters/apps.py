from django.apps import AppConfig
from django.contrib.auth import signals
from django.db.models.signals import pre_save


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from clusters.identity import deactivation, sign_in_events

        signals.user_logged_in.connect(sign_in_events.signed_in)
        signals.user_logged_out.connect(sign_in_events.signed_out)
        signals.user_login_failed.connect(sign_in_events.sign_in_failed)
        pre_save.connect(deactivation.before_saving_user, sender="auth.User")
