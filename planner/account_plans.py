"""Plans that read the account. For a cluster that kops built, a plan is a review for kops."""

from collections.abc import Iterable, Iterator, Sequence

from planner.aws.access import Access
from planner.aws.reader import Reader
from planner.manifest.reader import Source
from planner.planning import Request, plan_with_account
from planner.plans import Pins, Plan


def plan(sources: Sequence[Source], access: Access | None = None, *, destroy: bool = False) -> Plan:
    request = Request.of(sources, destroy)
    return _plan(request, request.reader(access or Access()))


def plan_each(
    manifests: Iterable[Sequence[Source]], access: Access | None = None
) -> Iterator[Plan]:
    """A plan for each, in order. A region is listed once, so all show it as the first found it."""
    readers: dict[str, Reader] = {}
    for sources in manifests:
        request = Request.of(sources)
        aws = request.reader(access or Access())
        yield _plan(request, aws and readers.setdefault(aws.region, aws))


def _plan(request: Request, aws: Reader | None) -> Plan:
    result = plan_with_account(request, aws, Pins())
    if not (result.build_ctx and result.build_ctx.state.kops):
        return result.plan
    from planner.kops.review import review  # it would add to every other plan's start-up

    return review(request, result)
