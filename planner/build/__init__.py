"""From a manifest, its layout and a survey to the graph of wanted resources."""

from planner.aws.store import Store
from planner.build import balancers, boot, firewall, groups, iam, network, routing
from planner.build.site import Site
from planner.kinds.s3 import Bucket, Records


def build(site: Site) -> None:
    _storage(site)
    subnets = network.build(site)
    routing.build(site, subnets)
    walls = firewall.build(site, subnets)
    targets = balancers.build(site, subnets, walls)
    boot.build(site)
    groups.build(site, subnets, walls, iam.build(site), targets)


def _storage(site: Site) -> None:
    base, place = site.spec.config_base, site.spec.place / "configBase"
    store = site.survey.store or Store.of(base, site.cluster, site.account, site.region)
    if base or site.survey.live.get(Bucket, store.bucket):
        bucket = site.graph.shared(Bucket, store.bucket, place)
    else:
        bucket = site.graph.add(Bucket(name=store.bucket), place)
    site.graph.add(Records(name=store.url, bucket=bucket, store=store), place)
