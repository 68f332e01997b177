"""JSON for pipelines. A token can read and submit a change; deciding happens on the page."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, NinjaAPI, Schema, Status
from ninja.errors import AuthenticationError, HttpError
from ninja.pagination import LimitOffsetPagination, paginate

from clusters.audit import reading
from clusters.audit.log import record_download
from clusters.changes import kops_plans, previews, proposals
from clusters.changes.revisions import read_manifest
from clusters.models import Account, Cluster, Event, Identity, Plan, Preview, Revision, Run, Token
from clusters.permissions.errors import Forbidden, InvalidManifest, Refused
from clusters.web.api import schemas
from clusters.web.api.reference import Reference
from clusters.web.api.tokens import TokenAuth

EVENTS_AT_ONCE = 500


class Pages(LimitOffsetPagination):
    class Input(Schema):
        limit: int = Field(100, ge=1, le=2**62 - 1)
        offset: int = Field(0, ge=0, le=2**62)


class Request(HttpRequest):
    auth: Token


api = NinjaAPI(
    title="Sheerplan API",
    version="1",
    description="A token acts with its owner's roles. It can ask for a change, never approve one.",
    urls_namespace="api",
    auth=TokenAuth(),
    docs=Reference(),
    docs_decorator=login_required,
)


@api.exception_handler(Refused)
def refused(request: HttpRequest, refusal: Any) -> HttpResponse:
    findings = refusal.findings if isinstance(refusal, InvalidManifest) else ()
    status = {Forbidden: 403, InvalidManifest: 422}.get(type(refusal), 409)
    problem = {"detail": str(refusal), "findings": [asdict(finding) for finding in findings]}
    return api.create_response(request, problem, status=status)


@api.exception_handler(AuthenticationError)
def unknown(request: HttpRequest, error: Any) -> HttpResponse:
    fix = "Send “Authorization: Bearer TOKEN”, with a token that hasn't expired or been revoked."
    if settings.OIDC_ISSUER:
        fix += f" An owner with single sign-on must sign in every {Identity.TOKEN_TIME.days} days."
    response = api.create_response(request, {"detail": "Unauthorized", "fix": fix}, status=401)
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.post(
    "/revisions",
    response={202: schemas.PlanSummary} | dict.fromkeys((403, 404, 409, 422), schemas.Problem),
    tags=["revisions"],
)
def submit_revision(request: Request, submission: schemas.Submission) -> Status[Plan]:
    """Submit a manifest for the cluster that it names, new or not, and get its review link.

    A job computes the plan: read it again until its state is no longer "planning".
    """
    account, cluster = _named(request, submission.account, submission.manifest)
    base = None
    if (number := submission.base_revision) is not None:
        base = cluster.revisions.filter(number=number).first() if cluster else None
        if not base:
            raise HttpError(404, f"The cluster has no revision {number}.")
    plan = proposals.submit(
        *(request.auth, account, submission.manifest, submission.reason),
        cluster=cluster,
        base=base,
        git=submission.git.dict() if submission.git else None,
        overwrite=submission.overwrite,
    )
    return Status(202, plan)


@api.post(
    "/previews",
    response={202: schemas.PreviewOut} | dict.fromkeys((403, 404, 409, 422), schemas.Problem),
    tags=["previews"],
)
def request_preview(request: Request, asked: schemas.PreviewRequest) -> Status[Preview]:
    """What a manifest would do. It replaces no plan, can't be approved, and expires in a week."""
    account, _ = _named(request, asked.account, asked.manifest)
    git = asked.git.dict() if asked.git else None
    preview = previews.request_preview(request.auth, account, asked.manifest, asked.reason, git)
    return Status(202, preview)


@api.get("/previews/{int:id}", response=schemas.PreviewOut, tags=["previews"])
def read_preview(request: Request, id: int) -> Preview:
    return get_object_or_404(Preview.objects.visible_to(request.auth.owner), pk=id)


def _named(request: Request, alias: str, text: str) -> tuple[Account, Cluster | None]:
    named = Q(alias=alias) | Q(aws_id=alias)
    if not (account := Account.objects.visible_to(request.auth.owner).filter(named).first()):
        raise HttpError(404, f"The token's owner has no role in an account {alias}.")
    manifest = read_manifest(text).manifest
    cluster = account.clusters.listed().filter(name=manifest.name).first() if manifest else None
    return account, cluster


@api.post(
    "/approvals/check", response={200: schemas.ApprovalCheck, 404: schemas.Problem}, tags=["plans"]
)
def check_approval(request: Request, asked: schemas.ManifestOfAccount) -> schemas.ApprovalCheck:
    """Whether a pipeline may give exactly this manifest to kops now. It changes nothing."""
    account, cluster = _named(request, asked.account, asked.manifest)
    unknown = None, f"The manifest is of no cluster in {account}."
    plan, why = kops_plans.approval_of(cluster, asked.manifest) if cluster else unknown
    if plan is None:
        return schemas.ApprovalCheck(approved=False, detail=why)
    url = schemas.PlanSummary.resolve_review_url(plan)
    return schemas.ApprovalCheck(approved=True, detail="", plan_id=plan.pk, review_url=url)


@api.get("/clusters", response=list[schemas.ClusterSummary], tags=["clusters"])
@paginate(Pages)
def list_clusters(request: Request) -> QuerySet[Cluster]:
    clusters = Cluster.objects.visible_to(request.auth.owner).listed()
    clusters = clusters.select_related("account", "head", "applied", "latest_plan")
    return clusters.defer("head__manifest", "applied__manifest")


@api.get("/clusters/{int:id}", response=schemas.ClusterDetail, tags=["clusters"])
def read_cluster(request: Request, id: int) -> Cluster:
    """With the manifest of its current revision, which counts as a download."""
    cluster = get_object_or_404(Cluster.objects.visible_to(request.auth.owner), pk=id)
    record_download(request.auth, cluster, f"the manifest of {cluster}")
    return cluster


@api.get(
    "/clusters/{int:id}/outputs",
    response={200: schemas.ClusterOutputs, 409: schemas.Problem},
    tags=["clusters"],
)
def read_outputs(request: Request, id: int) -> dict[str, object]:
    """The IDs and addresses that other systems need, as of the last apply or drift check."""
    cluster = get_object_or_404(Cluster.objects.visible_to(request.auth.owner), pk=id)
    if not cluster.outputs:
        raise Refused(f"{cluster} isn't fully built, so its outputs aren't known.")
    return {"cluster": cluster.name, "read_at": cluster.checked_at, "outputs": cluster.outputs}


@api.get("/plans", response=list[schemas.PlanSummary], tags=["plans"])
@paginate(Pages)
def list_plans(
    request: Request, cluster_id: int | None = None, state: Plan.State | None = None
) -> QuerySet[Plan]:
    """Newest first."""
    plans = Plan.objects.visible_to(request.auth.owner).filter(
        _given(cluster__pk=cluster_id, state=state)
    )
    # Not joined, as the database would then join each row that the offset skips.
    revisions = Prefetch("revision", Revision.objects.only("number"))
    return plans.prefetch_related("cluster__account", revisions)


@api.get("/plans/{int:id}", response=schemas.PlanDetail, tags=["plans"])
def read_plan(request: Request, id: int) -> Plan:
    return get_object_or_404(Plan.objects.visible_to(request.auth.owner), pk=id)


@api.get("/runs", response=list[schemas.RunSummary], tags=["runs"])
@paginate(Pages)
def list_runs(
    request: Request, cluster_id: int | None = None, plan_id: int | None = None
) -> QuerySet[Run]:
    """Newest first."""
    return Run.objects.visible_to(request.auth.owner).filter(
        _given(cluster__pk=cluster_id, plan__pk=plan_id)
    )


@api.get("/runs/{int:id}", response=schemas.RunDetail, tags=["runs"])
def read_run(request: Request, id: int) -> Run:
    return get_object_or_404(Run.objects.visible_to(request.auth.owner), pk=id)


@api.get("/events", response=list[dict[str, Any]], tags=["events"])
def list_events(
    request: Request, after: int = 0, cluster_id: int | None = None, plan_id: int | None = None
) -> list[dict[str, object]]:
    """Oldest first, 500 at a time. For more, pass the last one's ID as "after"."""
    events = Event.objects.visible_to(request.auth.owner).filter(pk__gt=after).order_by("pk")
    events = events.filter(_given(cluster_id=cluster_id, plan_id=plan_id))
    return [event.exported() for event in reading.read(events[:EVENTS_AT_ONCE])]


def _given(**filters: object) -> Q:
    return Q(**{name: value for name, value in filters.items() if value is not None})
