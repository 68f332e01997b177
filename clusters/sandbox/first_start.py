"""The sandbox's users and accounts, and when its example clusters are built."""

import logging
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from clusters import jobs
from clusters.changes import runs
from clusters.identity import guardrails
from clusters.identity.accounts import save_account
from clusters.identity.users import save_user
from clusters.models import Account, Plan, Role, Run
from clusters.models.guardrails import Freeze
from clusters.sandbox import BUILDING, BUILT, examples
from clusters.sandbox.aws import REGION

ACCOUNTS = {
    "development": ("shop-dev", "111122223333"),
    "production": ("shop-prod", "444455556666"),
}
GUARDRAILS = {"to_anywhere": "forbid", "iam_wildcards": "approval", "time_zone": "Europe/Berlin"}

log = logging.getLogger(__name__)


def prepare() -> bool:
    """Before any worker starts. Are the example clusters still to be built?"""
    if not User.objects.exists():
        _set_up()
    # The data folder's lock shows that no worker is left, so there's no need to wait for a sweep.
    for run in Run.objects.filter(state=Run.State.RUNNING):
        runs.end_run(run, Run.State.INTERRUPTED, "The sandbox was stopped.")
    Plan.objects.filter(state=Plan.State.PLANNING).update(claimed_at=None)
    jobs.sweep()
    if (settings.DATA_DIR / BUILT).exists():
        return False
    (settings.DATA_DIR / BUILDING).touch()
    return True


@transaction.atomic
def _set_up() -> None:
    admin = User.objects.create_superuser("admin", "admin@example.com", None)
    for environment, (alias, aws_id) in ACCOUNTS.items():
        account = Account(
            alias=alias,
            aws_id=aws_id,
            environment=environment,
            regions=[REGION, "eu-west-1"] if environment == "development" else [REGION],
            read_role=f"arn:aws:iam::{aws_id}:role/sheerplan-read",
            write_role=f"arn:aws:iam::{aws_id}:role/sheerplan-write",
            kops_role=f"arn:aws:iam::{aws_id}:role/sheerplan-kops",
        )
        save_account(admin, account)
    accounts = Account.objects.all()
    for name in (Role.ENGINEER.value, Role.APPROVER.value, Role.AUDITOR.value):
        user = User(username=name, email=f"{name}@example.com")
        user.set_unusable_password()
        roles = [name, Role.KUBECONFIG.value] if name == Role.ENGINEER else [name]
        save_user(admin, user, [(a, role) for a in accounts for role in roles])
    # Destroying a production cluster takes two approvers.
    roles = [Role.APPROVER, Role.EMERGENCY]
    save_user(admin, admin, [(account, role) for account in accounts for role in roles])
    production = accounts.get(environment=Account.Environment.PRODUCTION)
    guardrails.update(admin, production, lambda _: GUARDRAILS)
    # A weekly window would keep whoever tries the sandbox from applying anything there.
    sale = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=60)
    freeze = Freeze(starts=sale, ends=sale + timedelta(days=3), reason="The big sale")
    guardrails.add(admin, production, freeze)


def build_examples() -> None:
    """A stop in the middle leaves the marker file, so the next start resumes the build."""
    try:
        examples.build()
    except Exception:
        log.exception("Not all example clusters could be built. The sandbox works without them.")
    (settings.DATA_DIR / BUILDING).rename(settings.DATA_DIR / BUILT)
