"""The IDs and addresses that other systems need, of what a plan found in the account."""

from planner.names import partition
from planner.plans import Data, Plan


class Outputs(Data):
    vpc_id: str | None
    subnet_ids: dict[str, str]  # by the manifest's names
    route_table_ids: dict[str, str]
    security_group_ids: dict[str, str]
    role_arns: dict[str, str]
    oidc_issuer: str | None
    oidc_provider_arn: str | None
    nat_addresses: tuple[str, ...] | None  # None unless every subnet's way out is known
    api: str | None
    ssh: str | None


def outputs(plan: Plan) -> Outputs:
    """What the plan has yet to create is left out."""

    def ids(kind: str) -> dict[str, str]:
        items = (item for item in plan.resources if item.kind == kind)
        return {item.title: item.id for item in items if item.id}

    by_address = {item.address: item.id for item in plan.resources}
    subnets = {one.name: one.id or by_address.get(one.address or "") for one in plan.subnets}
    roles = f"arn:{partition(plan.region or '')}:iam::{plan.account}:role"
    issuer = next(iter(ids("OidcProvider") or ids("IssuerDocuments")), None)
    return Outputs(
        vpc_id=plan.vpc_id,
        subnet_ids={name: subnet for name, subnet in subnets.items() if subnet},
        route_table_ids=ids("RouteTable"),
        security_group_ids=ids("SecurityGroup"),
        role_arns={name: f"{roles}/{name}" for name in ids("Role")},
        oidc_issuer=issuer and f"https://{issuer}",
        oidc_provider_arn=next(iter(ids("OidcProvider").values()), None),
        nat_addresses=_nat_addresses(plan),
        api=plan.endpoints.api,
        ssh=plan.endpoints.ssh,
    )


def _nat_addresses(plan: Plan) -> tuple[str, ...] | None:
    behind_nat = [
        subnet.nat_address
        for subnet in plan.subnets
        if subnet.default_route is None or subnet.default_route.startswith(("NatGateway/", "nat-"))
    ]
    return tuple(sorted(set(filter(None, behind_nat)))) if all(behind_nat) else None
