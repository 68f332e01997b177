"""The scans of a large fleet, copied from the scan of one cluster."""

import re
from collections import defaultdict

from clusters.inventory import scan_index
from planner import api
from tests.bench import history

NAME = "bench.k8s.local"


def network_of(cluster):
    """A fifth share their region's VPC, and a fifth have kept kops' default range."""
    place = (cluster.pk - 1) // 20 % 5
    return {3: "172.20", 4: f"10.{230 + (cluster.pk - 1) % 20}"}.get(
        place, f"10.{cluster.pk % 223}"
    )


def store(clusters, inventory):
    own = next(vpc for vpc in inventory.vpcs if vpc.name == NAME)
    original = inventory.model_copy(update={"vpcs": (own,)}).model_dump_json()
    regions = defaultdict(list)
    for cluster in clusters:
        regions[cluster.account, cluster.region].append(cluster)
    for (account, region), members in regions.items():
        vpcs, tagged = {}, []
        for cluster in members:
            text = original.replace(own.id, cluster.vpc_id.upper()).replace(NAME, cluster.name)
            text = re.sub(r"(?<=-)[0-9a-f]{3}(?=[0-9a-f]{5,14}\b)", f"{cluster.pk:03x}", text)
            text = text.replace(cluster.vpc_id.upper(), cluster.vpc_id)
            text = text.replace(inventory.account, account.aws_id)
            seen = api.Inventory.model_validate_json(
                text.replace("172.20.", f"{network_of(cluster)}.")
            )
            shares = sum(other.vpc_id == cluster.vpc_id for other in members) > 1
            vpcs[cluster.vpc_id] = (
                _shared(vpcs.get(cluster.vpc_id), seen.vpcs[0]) if shares else seen.vpcs[0]
            )
            tagged += [it for it in seen.tagged if not (shares and it.id == cluster.vpc_id)]
        tagged += [_leftover(account, region, number) for number in range(3)]
        whole = seen.model_copy(
            update={"region": region, "vpcs": tuple(vpcs.values()), "tagged": tuple(tagged)}
        )
        scan_index.store(account.scans.create(region=region), whole)


def _shared(so_far, vpc):
    before, network = so_far.subnets if so_far else (), vpc.cidrs[0].removesuffix(".0.0/16")
    subnets = (
        subnet.model_copy(update={"cidr": f"{network}.{64 + 2 * number}.0/23"})
        for number, subnet in enumerate(vpc.subnets, len(before))
    )
    return vpc.model_copy(update={"name": "shared", "subnets": (*before, *subnets)})


def _leftover(account, region, number):
    claim = api.Claim(
        cluster=f"old-{account.alias}.example.com",
        ownership="owned",
        made_by="kubernetes",
        deleted_by_destroy=True,
        reason="Kubernetes made it for this cluster.",
    )
    id = history.resource_id(f"{account} {region}", number).replace("sg", "vol")
    return api.TaggedResource(label="Volume", name=f"pvc-{id[4:12]}", id=id, claims=(claim,))
