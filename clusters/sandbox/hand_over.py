"""Someone else runs kops: the sandbox plays that part, with the plan's own script."""

import os
import subprocess

from django.conf import settings

from clusters.changes import kops_plans
from clusters.inventory import drift
from clusters.models import Account, Plan
from clusters.sandbox.aws import client


def environment(url: str, account: Account, kops: str) -> dict[str, str]:
    role = f"arn:aws:iam::{account.aws_id}:role/somebody"
    keys = client(url, "sts").assume_role(RoleArn=role, RoleSessionName="kops")["Credentials"]
    return {
        "PATH": os.defpath,
        "KOPS": kops,
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["SessionToken"],
        "AWS_CONFIG_FILE": os.devnull,
    }


def run_script(pk: int) -> None:
    """A job. Whatever the script does, the check after it shows."""
    plan = Plan.objects.get(pk=pk)
    if settings.SANDBOX_URL and not kops_plans.why_no_script(plan):
        env = environment(settings.SANDBOX_URL, plan.cluster.account, settings.KOPS_BINARIES[0])
        env["AWS_REGION"] = plan.cluster.region
        script = kops_plans.script(plan)
        subprocess.run(["bash"], input=script, env=env, text=True, stdout=subprocess.DEVNULL)
    drift.queue_check(plan.cluster)
