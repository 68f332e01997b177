"""What the dashboard adds to a plan of a cluster that kops built, and what it hands over."""

from collections.abc import Iterator

from clusters.inventory import kops
from clusters.models import AppliedBy, Cluster, KopsReading, Plan, Rollout
from clusters.models.change_sets import waits_for_its_stage
from clusters.models.plans import STORE_DIFFERS
from planner import api


def observe(plan: Plan, body: api.Plan) -> None:
    """Unless a drift check has read the store since this plan began to."""
    newer = KopsReading.objects.filter(
        cluster=plan.cluster, read_at__gt=plan.claimed_at or plan.created_at
    )
    if not newer.exists():
        kops.observe(plan.cluster, body)


def completed(plan: Plan, body: api.Plan, *, imports: bool) -> api.Plan:
    """With the errors that the state store gives cause for, and all groups that must roll."""
    if not (body.kops and body.kops.files):
        return body
    errors = _of_import(plan, body) if imports else _of_edit(plan, body.kops)
    stored = Rollout.objects.filter(plan__cluster=plan.cluster, followed=True, applied_at=None)
    earlier = [one.plan.body for one in stored.exclude(stored_at=None) if not body.preview]
    groups = {name for each in earlier if each for name in each.replaces_nodes}
    rolled = {*body.replaces_nodes, *groups.intersection(group.name for group in body.groups)}
    update = {"findings": (*errors, *body.findings), "replaces_nodes": tuple(sorted(rolled))}
    return body.model_copy(update=update)


def _of_import(plan: Plan, body: api.Plan) -> Iterator[api.Finding]:
    """An import needs no approval, so it can bring in only what is true already."""
    assert body.kops
    if documents := api.unstored(plan.revision.sources, body.kops):
        yield api.Place().error(
            STORE_DIFFERS,
            f"This manifest isn't what {body.kops.url} holds: {', '.join(sorted(documents))} "
            f"differ{'s' * (len(documents) == 1)}.",
            "Import what the state store holds. Any edit of that then gets its review.",
        )


def _of_edit(plan: Plan, state: api.KopsState) -> Iterator[api.Finding]:
    cluster, place = plan.cluster, api.Place()
    if plan.base and plan.base != cluster.base:
        yield place.error(
            "base-revision-moved",
            f"kops has stored {cluster.base} since this edit began with {plan.base}.",
            f"Make the edit again on {cluster.base}, or it would undo that.",
        )
    elif cluster.base and (documents := kops.differing(cluster, state)):
        yield place.error(
            STORE_DIFFERS,
            f"The state store no longer holds {cluster.base}: kops has changed "
            f"{', '.join(sorted(documents))}. This plan would overwrite that.",
            "Catch up with the state store, and make the edit again.",
        )
    before, after = (
        api.read(each.sources).manifest for each in (plan.base or plan.revision, plan.revision)
    )
    if before and after:
        had = {credential.spec.public_key for credential in before.credentials}
        for credential in (one for one in after.credentials if one.spec.public_key not in had):
            yield credential.place.error(
                "field-not-applied",
                "kops keeps the SSH key under pki/, which Sheerplan neither reads nor writes.",
                "Take this out, and use kops delete sshpublickey and kops create sshpublickey.",
            )


def why_no_script(plan: Plan) -> str | None:
    """The script is made from a read of the state store that came after the hand-over."""
    rollout = Rollout.objects.filter(plan=plan, followed=True).first()
    current = (
        plan.state in (Plan.State.EXPORTED, Plan.State.APPLIED)
        and plan.applied_by == AppliedBy.KOPS
    )
    if not (rollout and current) or plan.cluster.latest_plan_id != plan.pk:
        return f"{plan} isn't waiting for kops.".capitalize()
    if plan.cluster.unapproved_since or not (
        rollout.checked_at and KopsReading.state_of(plan.cluster)
    ):
        return "The state store hasn't been found as the plan expects it. Check it again."
    return None


def script(plan: Plan, *, terraform: bool = False) -> str:
    state, title = KopsReading.state_of(plan.cluster), f"{plan} of {plan.cluster} ({plan.revision})"
    assert state
    assert plan.body
    return api.kops_script(plan.revision.sources, plan.body, state, title, terraform=terraform)


def approval_of(cluster: Cluster, manifest: str) -> tuple[Plan | None, str]:
    """The plan under which kops may store this text now, or why none allows that."""
    if cluster.applied_by != AppliedBy.KOPS:
        return None, f"Sheerplan applies the edits of {cluster} itself."
    if cluster.unapproved_since:
        return None, f"{cluster} was changed with kops, without an approval."
    state = KopsReading.state_of(cluster)
    if not (state and cluster.base):
        return None, f"The state store of {cluster} couldn't be read at the last check."
    plan = cluster.plans.open().first()
    if plan and _is_text_of(plan, manifest, state):
        if plan.state == Plan.State.EXPORTED or (
            plan.state == Plan.State.APPROVED and plan.is_covered
        ):
            why = plan.why_forbidden or plan.why_not_now() or waits_for_its_stage(plan)
            return (None, why) if why else (plan, "")
        if plan.revision != cluster.base:
            return (
                None,
                f"{plan} isn't approved: its state is “{plan.get_state_display()}”.".capitalize(),
            )
    settled = (Plan.State.APPLIED, Plan.State.EXPORTED, Plan.State.IMPORTED, Plan.State.EMPTY)
    present = cluster.plans.filter(revision=cluster.base, state__in=settled).first()
    if present and _is_text_of(present, manifest, state):
        return present, ""
    return None, "This is neither the cluster's present manifest, nor that of its open plan."


def _is_text_of(plan: Plan, manifest: str, state: api.KopsState) -> bool:
    """As it was submitted, or as the script has it. Line ends and a byte order mark don't count."""

    def lines(text: str) -> list[str]:
        return text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n").split("\n")

    if lines(manifest) == lines(plan.revision.manifest):
        return True
    reviewed = plan.body.kops if plan.body and plan.body.kops and plan.body.kops.files else state
    texts = (api.manifest_for_kops(plan.revision.sources, each) for each in (reviewed, state))
    return any(lines(manifest) == lines(text) for text in texts)
