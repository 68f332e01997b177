"""What could break an upgrade or stall a rolling update, as the running cluster tells it."""

import re
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress

from planner.aws.errors import AwsError
from planner.boot.node import codec, records
from planner.boot.versions import Version
from planner.findings import Finding, Place
from planner.manifest.report import listed
from planner.operations.context import OperationContext
from planner.operations.kubernetes import Kubernetes, KubernetesError
from planner.operations.target import Target, sanitize
from planner.plans import Item, PlannerError

_DEPRECATED = re.compile(r"(?m)^apiserver_requested_deprecated_apis\{(.*)\} 1$")


def findings(target: Target, place: Place, upgrade_to: Version | None) -> Iterator[Finding]:
    with closing(Kubernetes(target)) as kubernetes:
        try:
            yield from _budgets(kubernetes)
            yield from _removed_apis(kubernetes, place, upgrade_to) if upgrade_to else ()
        except KubernetesError as error:
            message = f"Disruption budgets and removed APIs weren't all checked. {error}"
            yield Place().warning("not-checked", message, error.failure.fix)


def _budgets(kubernetes: Kubernetes) -> Iterator[Finding]:
    blocking = [
        sanitize(f"{budget['metadata']['namespace']}/{budget['metadata']['name']}")
        for budget in kubernetes.items("/apis/policy/v1/poddisruptionbudgets")
        if (status := budget.get("status", {})).get("expectedPods")
        and not status.get("disruptionsAllowed")
    ]
    if blocking:
        yield Place().warning(
            "budget-blocks-drain",
            f"These PodDisruptionBudgets allow no eviction now: {listed(blocking, most=10)}.",
            "Add replicas or relax them. The run stops at the first node with such a pod.",
        )


def _removed_apis(kubernetes: Kubernetes, place: Place, wanted: Version) -> Iterator[Finding]:
    """One API server answers, with what was asked of it since it started."""
    removed = set()
    for text in _DEPRECATED.findall(str(kubernetes.call("GET", "/metrics").get("message"))):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
        if (last := Version.of(labels.get("removed_release"))) and last.minor <= wanted.minor:
            parts = (labels.get(name) for name in ("group", "version", "resource"))
            removed.add(sanitize("/".join(filter(None, parts))))
    if removed:
        yield place.warning(
            "removed-api-in-use",
            f"Kubernetes 1.{wanted.minor} no longer serves these APIs, and they were requested "
            f"since an API server last started: {listed(sorted(removed), most=10)}.",
            "Find the clients in the audit log, by k8s.io/removed-release, and update them first.",
        )


def download_step(version: str) -> Item:
    return Item(
        kind="Download",
        name=f"of Kubernetes {version}",
        label="Trial download",
        action="create",
        values={"version": version},
        area="running",
        summary="on a control-plane node, before anything else",
    )


def try_download(ctx: OperationContext, step: Item) -> None:
    """Or the first control-plane node would be ended for a successor that can never boot."""
    check = records.DownloadCheck(id=uuid.uuid4().hex, version=step.values["version"])
    key = ctx.target.store.at(records.DOWNLOAD_CHECK)

    def missing(target: Target) -> str:
        answer = target.record(records.DownloadCheck, records.DOWNLOAD_CHECK)
        if not (answer and answer.id == check.id and answer.answered):
            return f"a control-plane node to download Kubernetes {check.version}"
        if answer.error:
            raise PlannerError(
                "DownloadFailed",
                f"Kubernetes {check.version} can't be downloaded: {sanitize(answer.error)}",
                fix="Check that this release exists, and that nodes reach dl.k8s.io. No instance "
                "was replaced.",
            )
        return ""

    with ctx.run_steps({step.address: None}):
        ctx.write("s3", "put_object", **key, Body=codec.encode(check))
        try:
            ctx.wait(missing, "Check the cluster's health. No instance was replaced.")
        finally:
            with suppress(AwsError):  # an old check is answered once, and then ignored
                ctx.write("s3", "delete_object", **key)
