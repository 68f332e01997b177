"""AWS accounts, who may do what in them, and what jobs have read from them."""

import secrets
from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters import aws_call_counts
from clusters.models.guardrails import Guardrails
from planner import api


class Role(models.TextChoices):
    ENGINEER = "engineer"
    APPROVER = "approver"
    AUDITOR = "auditor"
    KUBECONFIG = "kubeconfig"  # no other role implies it: inside a cluster nothing is approved
    EMERGENCY = "emergency"  # may apply a plan alone, and during a freeze


def new_external_id() -> str:
    return f"sheerplan-{secrets.token_hex(16)}"


class AccountQuerySet(models.QuerySet["Account"]):
    def visible_to(self, user: User) -> "AccountQuerySet":
        if user.is_superuser:
            return self.all()
        return self.filter(pk__in=Grant.objects.filter(user=user).values("account"))

    def active(self) -> "AccountQuerySet":
        return self.filter(archived_at=None)

    def where(self, user: User, role: str) -> "AccountQuerySet":
        """Administrators hold only the roles that they were granted. In an archived account,
        only an auditor has anything left to do."""
        accounts = self if role == Role.AUDITOR else self.active()
        return accounts.filter(pk__in=Grant.objects.filter(user=user, role=role).values("account"))


class Account(models.Model):
    class Environment(models.TextChoices):
        PRODUCTION = "production"
        STAGING = "staging"
        DEVELOPMENT = "development"

    class Approvals(models.IntegerChoices):
        NONE = 0, "No approval required"
        ONE = 1, "One approval"
        TWO = 2, "Two approvals"

    alias = models.SlugField(max_length=63, unique=True)
    aws_id = models.CharField("account ID", max_length=12, unique=True)
    environment = models.CharField(max_length=20, choices=Environment)
    regions = models.JSONField(default=list)
    read_role = models.CharField(max_length=2048)
    write_role = models.CharField(max_length=2048, blank=True)  # without it nothing is applied
    kops_role = models.CharField(max_length=2048, blank=True, db_default="")  # for running kops
    external_id = models.CharField(max_length=100, default=new_external_id)
    approvals = models.PositiveSmallIntegerField(choices=Approvals, default=Approvals.ONE)
    notice_emails = models.JSONField(default=list, blank=True)
    webhook_url = models.URLField(max_length=2000, blank=True)
    notify_progress = models.BooleanField(default=False, db_default=False)
    guardrails_data = models.JSONField(default=dict, db_default={})
    test_requested_at = models.DateTimeField(null=True)  # set while a connection test waits
    tested_at = models.DateTimeField(null=True)
    test_error = models.TextField(blank=True)
    archived_at = models.DateTimeField(null=True)  # it then keeps its roles, but isn't reached

    objects = AccountQuerySet.as_manager()

    class Meta:
        ordering = ["alias"]

    def __str__(self) -> str:
        return self.alias

    def get_absolute_url(self) -> str:
        return reverse("account", args=[self.pk])

    @property
    def production(self) -> bool:
        return self.environment == self.Environment.PRODUCTION

    @property
    def archived_reason(self) -> str | None:
        """The reason that every refused action gives."""
        return f"{self} is archived. An administrator can restore it." if self.archived_at else None

    @property
    def guardrails(self) -> Guardrails:
        return Guardrails.model_validate(self.guardrails_data)

    def approvals_for(self, *, destroy: bool) -> int:
        return 2 if destroy and self.production and self.approvals else self.approvals

    def access(
        self, session_name: str = "sheerplan", *, write: bool = False, kops: bool = False
    ) -> api.Access:
        return api.Access(
            role_arn=self.kops_role if kops else self.write_role if write else self.read_role,
            external_id=self.external_id,
            session_name=session_name,
            account=self.aws_id,
            sandbox_url=settings.SANDBOX_URL,
            on_call=aws_call_counts.count,
        )

    def inventory(self, region: str) -> api.Inventory | None:
        scan = self.scans.filter(region=region).first()
        return scan.inventory if scan else None


class Grant(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="grants")
    account = models.ForeignKey(Account, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=20, choices=Role)
    by_hand = models.BooleanField(default=True, db_default=True)  # or only through a group

    class Meta:
        constraints = [models.UniqueConstraint("user", "account", "role", name="one_grant")]

    def __str__(self) -> str:
        return f"{self.user} is {self.role} in {self.account}"


class Scan(models.Model):
    """The last inventory of a region. A failed scan keeps the older one, beside its error."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="scans")
    region = models.CharField(max_length=40)
    data = models.JSONField(null=True)
    requested_at = models.DateTimeField(null=True)  # set while a scan waits or runs
    scanned_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["account_id", "region"]
        constraints = [models.UniqueConstraint("account", "region", name="one_scan_a_region")]

    def __str__(self) -> str:
        return f"{self.account} {self.region}"

    @cached_property
    def inventory(self) -> api.Inventory | None:
        return api.Inventory.model_validate(self.data) if self.data else None


class StateStoreLookup(models.Model):
    """The manifests that a job found in a kops state store."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="lookups")
    owner = models.ForeignKey(User, models.CASCADE, related_name="lookups")
    url = models.CharField(max_length=1024)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    manifests = models.JSONField(default=dict)  # cluster name -> text
    unreadable = models.JSONField(default=dict)  # cluster name -> why

    def __str__(self) -> str:
        return self.url


class Token(models.Model):
    owner = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=60)
    sha256 = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()
