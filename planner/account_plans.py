"""Plans that read the account. For a cluster that kops built, a plan is a review for kops."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from planner.aws.access import Access
from planner.aws.reader import Reader
from planner.manifest.models import Manifest
from planner.manifest.reader import Source
from planner.planning import Request, plan_with_account
from planner.plans import Pins, Plan

AT_ONCE = 4  # so that one computes while the others wait for AWS


def plan(sources: Sequence[Source], access: Access | None = None, *, destroy: bool = False) -> Plan:
    request = Request.of(sources, destroy)
    return _plan(request, request.reader(access or Access()))


def plan_each(
    manifests: Iterable[Sequence[Source]], access: Access | None = None
) -> Iterator[Plan]:
    """A plan for each, in order. A region is listed once, so all show it as the first found it.

    They are computed in the background from this call on.
    """
    pool = ThreadPoolExecutor(AT_ONCE)
    requests = [pool.submit(Request.of, sources) for sources in manifests]
    readers: dict[str, Reader] = {}

    def plan_one(read: Future[Request]) -> Plan:
        request = read.result()
        aws, region = request.reader(access or Access()), request.base_plan.region
        others = (one.result() for one in requests if one is not read and not one.exception())
        beside = [one.manifest for one in others if one.manifest and one.base_plan.region == region]
        return _plan(request, aws and readers.setdefault(aws.region, aws), beside)

    plans = pool.map(plan_one, requests)
    pool.shutdown(wait=False)
    return plans


def _plan(request: Request, aws: Reader | None, others: Sequence[Manifest] = ()) -> Plan:
    result = plan_with_account(request, aws, Pins(), others)
    if not (result.build_ctx and result.build_ctx.state.kops):
        return result.plan
    from planner.kops.review import review  # it would add to every other plan's start-up

    return review(request, result)
