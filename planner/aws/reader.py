"""Reading an account: paginated, retried and cached."""

import json
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from planner.aws import timeouts
from planner.aws.access import Access
from planner.aws.clients import MAX_CONCURRENT_CALLS, Clients, Reply
from planner.aws.errors import NOT_FOUND, THROTTLING, AwsError

T = TypeVar("T")
U = TypeVar("U")
READS = ("describe_", "get_", "head_", "list_")
# The parameters with which an EC2 call is still a listing. Beside IDs or names, EC2 refuses a page
# size. Without one it may time out, or refuse the listing, in a large account.
OF_A_LISTING = {"Filters", "Filter", "Owners", "ExecutableUsers", "Versions"}


def tag_map(tags: Iterable[Mapping[str, str]] | None) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in tags or ()}


def tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in sorted(tags.items())]


def filters(values: Mapping[str, Iterable[str]]) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": sorted(wanted)} for name, wanted in values.items()]


def should_retry(error: AwsError, attempt: int) -> bool:
    limit = timeouts.UNREACHABLE_ATTEMPTS if error.code == "Unreachable" else timeouts.ATTEMPTS
    return attempt < limit and (error.maybe_done or error.matches(THROTTLING))


class Reader:
    """Caches every reply, so it shows one state of the account; `fresh` starts anew. Read-only."""

    def __init__(self, access: Access, region: str, clients: Clients | None = None) -> None:
        self.clients = clients or Clients(access, region)
        self.region = region
        self._cache: dict[Hashable, Future[Any]] = {}
        self._parsed: dict[Hashable, tuple[Any, Reply, Any]] = {}
        self._lock = threading.Lock()

    def fresh(self) -> "Reader":
        return Reader(self.clients.access, self.region, self.clients)

    def read(self, service: str, operation: str, **params: Any) -> Reply:
        """All pages, merged."""
        key = service, operation, json.dumps(params, sort_keys=True)
        return self.once(key, lambda: self._all_pages(service, operation, params))

    def first_page(self, service: str, operation: str, **params: Any) -> Reply:
        key = service, operation, json.dumps(params, sort_keys=True), "first page"
        return self.once(key, lambda: self.page(service, operation, **params))

    def once(self, key: Hashable, ask: Callable[[], T]) -> T:
        """The first thread asks, and the others wait for its reply or its error."""
        with self._lock:
            if first := key not in self._cache:
                self._cache[key] = Future()
            reply: Future[T] = self._cache[key]
        if first:
            try:
                reply.set_result(ask())
            except BaseException as error:
                reply.set_exception(error)
        return reply.result()

    def parsed(self, parse: Callable[..., T], row: Reply, tags: Any, *facts: Hashable) -> T:
        """`parse(row, tags, *facts)`, once for all plans that share the listing with this row.

        The row and its tags count by identity, and `facts` by value.
        """
        if (key := (parse, id(row), id(tags), facts)) not in self._parsed:
            self._parsed[key] = parse(row, tags, *facts), row, tags  # kept, so that no id is reused
        result: T = self._parsed[key][0]
        return result

    def find(self, service: str, operation: str, **params: Any) -> Reply | None:
        """None only if AWS says that there is no such thing; a refused read still raises."""
        try:
            return self.read(service, operation, **params)
        except AwsError as error:
            if error.matches(NOT_FOUND):
                return None
            raise

    def page(self, service: str, operation: str, **params: Any) -> Reply:
        """One page, bypassing the cache."""
        if not operation.startswith(READS):
            raise PermissionError(f"{service}.{operation} is not a read")
        pauses, attempt = timeouts.backoff(), 0
        while True:
            try:
                return self.clients.call(service, operation, params)
            except AwsError as error:
                if not should_retry(error, attempt := attempt + 1):
                    raise
            time.sleep(next(pauses))

    @staticmethod
    def map(read: Callable[[T], U], arguments: Iterable[T]) -> list[U]:
        """In parallel, so that many reads take one round trip."""
        if len(arguments := list(arguments)) < 2:
            return [read(one) for one in arguments]
        with ThreadPoolExecutor(MAX_CONCURRENT_CALLS * 2) as pool:
            return list(pool.map(read, arguments))

    def account(self) -> str:
        found: str = self.read("sts", "get_caller_identity")["Account"]
        if (expected := self.clients.access.account) and found != expected:
            raise AwsError(
                "WrongAccount",
                f"The credentials belong to account {found}, not to {expected}.",
                fix=f"Use a role or credentials of account {expected}.",
            )
        return found

    def _page_size(self, operation: str, params: dict[str, Any]) -> dict[str, int]:
        others = (item for item in params.items() if item[0] not in OF_A_LISTING)
        if any(isinstance(value, list) or key.endswith(("Id", "Name")) for key, value in others):
            return {}
        size = self.clients.largest_ec2_page(operation)
        return {"MaxResults": size} if size else {}

    def _all_pages(self, service: str, operation: str, params: dict[str, Any]) -> Reply:
        # botocore's paginator can't repeat one page, so a throttled page would restart a listing.
        if service == "ec2":
            params = self._page_size(operation, params) | params
        merged = page = self.page(service, operation, **params)
        paging = self.clients.paging(service, operation)
        inputs, outputs, lists = (
            [paging[key]] if isinstance(paging.get(key), str) else paging.get(key, [])
            for key in ("input_token", "output_token", "result_key")
        )
        while page.get(paging.get("more_results", ""), True):
            tokens = {
                name: page[key] for name, key in zip(inputs, outputs, strict=True) if page.get(key)
            }
            if not tokens:
                break
            page = self.page(service, operation, **{**params, **tokens})
            for key in lists:
                if isinstance(page.get(key), list):
                    merged.setdefault(key, []).extend(page[key])
        return merged
