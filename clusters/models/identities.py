"""Single sign-on: whom the provider vouches for, and the roles that its groups give."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from clusters.models.accounts import Account, Role


class Identity(models.Model):
    """What the provider said at the last sign-in. Without a user, it awaits an administrator."""

    # Sheerplan learns of a departure only at a sign-in, so what rests on the last one must lapse.
    SESSION_TIME = timedelta(hours=12)
    TOKEN_TIME = timedelta(days=30)

    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    user = models.OneToOneField(User, models.CASCADE, null=True, related_name="identity")
    name = models.CharField(max_length=150)
    email = models.EmailField(blank=True)
    groups = models.JSONField(default=list)
    made_administrator = models.BooleanField(default=False)  # by a group, which can undo it
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name", "pk"]
        constraints = [models.UniqueConstraint("issuer", "subject", name="one_identity")]

    def __str__(self) -> str:
        return self.name

    @property
    def in_administrators_group(self) -> bool:
        return bool(settings.OIDC_ADMIN_GROUP) and settings.OIDC_ADMIN_GROUP in self.groups

    def roles(self) -> set[tuple[Account, str]]:
        given = GroupRole.objects.filter(group__in=self.groups).select_related("account")
        return {(each.account, each.role) for each in given}

    def similar_users(self) -> models.QuerySet[User]:
        """Who this may be. A provider's names and addresses are no proof of that."""
        alike = models.Q(username__iexact=self.name)
        if self.email:
            alike |= models.Q(email__iexact=self.email)
        return User.objects.filter(alike).order_by("username")


class GroupRole(models.Model):
    group = models.CharField(max_length=255)
    account = models.ForeignKey(Account, models.CASCADE, related_name="group_roles")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        ordering = ["group", "account_id", "role"]
        constraints = [models.UniqueConstraint("group", "account", "role", name="one_group_role")]

    def __str__(self) -> str:
        return f"{self.group} gives {self.role} in {self.account}"
