"""Jobs that only read AWS. Whatever goes wrong ends up on the row that a page waits for."""

from django.utils import timezone

from clusters.jobs.database import patient
from clusters.jobs.errors import in_words
from clusters.models import Account, Plan, Scan, StoreLookup
from clusters.workflow import planning, readings
from clusters.workflow.accounts import finish_test
from planner import api


def make_plan(pk: int) -> None:
    if not (plan := planning.claim_plan(pk)):
        return
    access = plan.cluster.account.access(f"sheerplan-plan-{pk}")
    try:
        if plan.operation:
            body = api.plan_operation(plan.revision.sources, plan.operation, access)
        else:
            body = api.plan(plan.revision.sources, access, destroy=plan.destroy)
        prices = _prices(access, body) if plan.applies_revision else None
        patient(_finish_plan)(plan, body, prices)
    except Exception as error:
        patient(planning.fail_plan)(plan, in_words(error))


def _finish_plan(plan: Plan, body: api.Plan, prices: api.Prices | None) -> None:
    body = api.explain(body, plan.cluster.baseline, plan.cluster.picture)
    planning.finish_plan(plan, body, api.estimate(body, prices) if plan.applies_revision else None)


def _prices(access: api.Access, body: api.Plan) -> api.Prices | None:
    if access.sandbox_url or body.errors:
        return None
    try:
        return api.fetch_prices(access, body)
    except api.AwsError:
        return None  # the estimate then names the built-in table as its source


def scan(pk: int) -> None:
    if not (row := Scan.objects.filter(pk=pk).exclude(requested_at=None).defer("data").first()):
        return
    try:
        inventory = api.scan(row.account.access("sheerplan-scan"), row.region)
        patient(readings.finish_scan)(row, inventory)
    except Exception as error:
        patient(readings.finish_scan)(row, None, in_words(error))


def read_store(pk: int) -> None:
    if not (lookup := StoreLookup.objects.filter(pk=pk, finished_at=None).first()):
        return
    access = lookup.account.access("sheerplan-import")
    try:
        for name in api.stored_clusters(access, lookup.url):
            try:
                lookup.manifests[name] = api.as_text(api.read_stored(access, lookup.url, name))
            except (api.AwsError, api.ManifestError) as error:
                lookup.unreadable[name] = in_words(error)
    except Exception as error:
        lookup.error = in_words(error)
    lookup.finished_at = timezone.now()
    patient(lookup.save)()


def try_connection(pk: int) -> None:
    if not (account := Account.objects.filter(pk=pk).exclude(test_requested_at=None).first()):
        return
    problems = []
    for write in (False, True) if account.write_role else (False,):
        role = "write" if write else "read"
        try:
            found = api.identify(account.access("sheerplan-test", write=write))
        except Exception as error:
            problems.append(f"The {role} role: {in_words(error)}")
        else:
            if found != account.aws_id:
                problems.append(f"The {role} role is in account {found}, not {account.aws_id}.")
    patient(finish_test)(account, "\n".join(problems))
