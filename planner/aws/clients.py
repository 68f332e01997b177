"""The only place that creates boto3 clients, and that turns their exceptions into AwsError."""

import os
import threading
from typing import Any
from urllib.parse import urlsplit

from planner.aws.access import Access
from planner.aws.errors import AwsError, iam_action

Reply = dict[str, Any]
MAX_CONCURRENT_CALLS = 32
# EC2's largest pages, where only its documentation has them and botocore's model doesn't.
LARGEST_PAGES = {
    "describe_images": 1000,
    "describe_instances": 1000,
    "describe_launch_template_versions": 200,
    "describe_tags": 1000,
    "describe_volumes": 500,
    "describe_vpc_endpoints": 1000,
}
SAFE_PAGE = 100


class Clients:
    """boto3 is imported on first use, since `check` never needs it and it takes 0.4 s to load."""

    def __init__(self, access: Access, region: str) -> None:
        self.access, self.region = access, region
        self._session: Any = None
        self._clients: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._slots = threading.BoundedSemaphore(MAX_CONCURRENT_CALLS)

    def call(self, service: str, operation: str, params: dict[str, Any]) -> Reply:
        """One attempt. Readers and writers retry, since only they know what is safe to repeat."""
        on_call = self.access.on_call or (lambda *_: None)
        try:
            action, reply = self._attempt(service, operation, params)
        except AwsError as error:
            on_call(error.action, error.failure.cause)
            raise
        on_call(action, "ok")
        return reply

    def _attempt(self, service: str, operation: str, params: dict[str, Any]) -> tuple[str, Reply]:
        from botocore import exceptions as boto

        action = iam_action(service, operation.title().replace("_", ""))
        if ":" in params.get("Bucket", ""):  # botocore would call the host that an ARN names
            raise AwsError("InvalidParameter", "Give the bucket's name, not an ARN.", action)
        try:
            client = self.client(service)
            action = iam_action(service, client.meta.method_to_api_mapping[operation])
            with self._slots:
                reply: Reply = getattr(client, operation)(**params)
                if hasattr(reply.get("Body"), "read"):
                    reply["Body"] = reply["Body"].read()
            return action, reply
        except boto.ClientError as error:
            details, meta = error.response["Error"], error.response.get("ResponseMetadata", {})
            if details.get("Code") == "DryRunOperation":  # EC2's way to say that it would succeed
                return action, {"ResponseMetadata": meta}
            if error.operation_name == "AssumeRole":
                action = "sts:AssumeRole"
            raise AwsError(
                details.get("Code", "Unknown"),
                details.get("Message") or "no message",
                action,
                meta.get("RequestId"),
                maybe_done=meta.get("HTTPStatusCode", 0) >= 500,
            ) from error
        except (boto.ConnectTimeoutError, boto.EndpointConnectionError) as error:
            raise AwsError("Unreachable", str(error), action, maybe_done=True) from error
        except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError) as error:
            raise AwsError("ConnectionLost", str(error), action, maybe_done=True) from error
        except boto.ParamValidationError as error:
            raise AwsError("InvalidParameter", str(error), action) from error
        except boto.BotoCoreError as error:
            raise AwsError("NoCredentials", str(error), action) from error
        except RuntimeError as error:  # how botocore reports credentials that it can't renew
            if "still expired" not in str(error):
                raise
            raise AwsError("ExpiredToken", str(error), action) from error

    def paging(self, service: str, operation: str) -> dict[str, Any]:
        """botocore's description of an operation's pages; empty if it has none."""
        client = self.client(service)
        with self._lock:  # or every thread would search all of botocore's folders for the model
            if not client.can_paginate(operation):
                return {}
            model = self._session.get_paginator_model(service)
            return dict(model.get_paginator(client.meta.method_to_api_mapping[operation]))

    def largest_ec2_page(self, operation: str) -> int | None:
        """None if the operation takes no page size."""
        from botocore.exceptions import BotoCoreError

        try:
            client = self.client("ec2")
        except BotoCoreError:  # the call itself will report it
            return None
        model = client.meta.service_model.operation_model(
            client.meta.method_to_api_mapping[operation]
        )
        size = model.input_shape.members.get("MaxResults")
        if size is None or not self.paging("ec2", operation):
            return None
        return int(size.metadata.get("max") or LARGEST_PAGES.get(operation, SAFE_PAGE))

    def takes_token(self, service: str, operation: str) -> bool:
        client = self.client(service)
        name = client.meta.method_to_api_mapping[operation]
        return "ClientToken" in client.meta.service_model.operation_model(name).input_shape.members

    def client(self, service: str) -> Any:
        if service in self._clients:
            return self._clients[service]
        with self._lock:
            if self._session is None:
                self._session = self._open_session()
            if service not in self._clients:
                self._clients[service] = self._make_client(self._session, service)
            return self._clients[service]

    def _open_session(self) -> Any:
        from botocore import credentials
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        from planner.aws.service_models import LOADER

        if self.access.sandbox_url:
            # No profile, file or variable of the user's may steer a sandbox call.
            files = {"config_file": os.devnull, "credentials_file": os.devnull, "profile": None}
            session = Session({key: (None, None, value, None) for key, value in files.items()})
            session.set_credentials("sandbox", "sandbox")
        else:
            session = Session()
        session.register_component("data_loader", LOADER)
        if self.access.role_arn:
            if session.get_credentials() is None:  # botocore would fail with an AttributeError
                raise NoCredentialsError
            sts = self._make_client(session, "sts")
            extra = {"RoleSessionName": self.access.session_name}
            if self.access.external_id:
                extra["ExternalId"] = self.access.external_id
            fetcher = credentials.AssumeRoleCredentialFetcher(
                lambda *_, **__: sts, session.get_credentials(), self.access.role_arn, extra
            )
            # botocore has no public way to give a session credentials that renew themselves.
            session._credentials = credentials.DeferredRefreshableCredentials(
                fetcher.fetch_credentials, "assume-role"
            )
        return session

    def _make_client(self, session: Any, service: str) -> Any:
        from botocore.config import Config

        sandbox = self.access.sandbox_url
        config = Config(
            retries={"total_max_attempts": 1, "mode": "standard"},
            max_pool_connections=MAX_CONCURRENT_CALLS,
            connect_timeout=10,
            read_timeout=60,
            user_agent_extra="sheerplan",
        )
        if not sandbox:
            return session.create_client(service, self.region, config=config)
        fixed = Config(
            proxies={},
            defaults_mode="legacy",
            use_fips_endpoint=False,
            use_dualstack_endpoint=False,
        )
        client = session.create_client(
            service, self.region, endpoint_url=sandbox, config=config.merge(fixed)
        )

        def stay_in_sandbox(request: Any, **_: Any) -> None:
            if urlsplit(request.url)[:2] != urlsplit(sandbox)[:2]:
                raise AwsError("OutsideSandbox", f"The sandbox refused a call to {request.url}.")

        client.meta.events.register("before-send", stay_in_sandbox)
        return client
