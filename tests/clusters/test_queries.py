"""No page and no list of the API makes more queries because there is more to show."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.changes import review
from clusters.identity.tokens import create_token
from clusters.models import Cluster
from clusters.web.views import cluster as cluster_page
from clusters.web.views import plan as plan_page
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_account, make_user
from tests.clusters.pages import store_scan

ADDRESSES = (
    *("/", "/?group=vpc&sort=version&q=k8s", "/reviews/", "/search/?q=k8s", "/search/?q=10.0.0.1"),
    *("/ownership/", "/ownership/?cluster=shop.k8s.local&show=deleted", "/ownership/export.csv"),
    *("/addresses/", "/addresses/?q=vpc", "/audit/", "/audit/?q=sale", "/audit/export.json"),
    *("/internet-access/", "/?fields=sshAccess", "/change-sets/", "/register/"),
    *("/accounts/", "/accounts/{account}/", "/people/", "/tokens/", "/import/", "/design/"),
    *(f"/clusters/{{cluster}}/?tab={tab}" for tab in cluster_page.TABS),
    *(f"/plans/{{plan}}/?tab={tab}" for tab in plan_page.TABS),
    *("/runs/{run}/", "/plans/{applied}/evidence/"),
    *(f"/api/v1/{name}" for name in ("clusters", "plans", "runs", "events")),
    *("/api/v1/plans/{plan}", "/api/v1/runs/{run}"),
)


def grow(flow, cluster, number):
    """One more of everything, and a longer run and a longer review of `cluster`."""
    account = make_account(f"more-{number}", f"{number:012}")
    flow.engineer.grants.create(account=account, role="engineer")
    make_user(f"colleague-{number}", flow.account, "approver")
    create_token(flow.engineer, f"token-{number}", 1)
    flow.propose(manifest=examples.MANIFEST.replace("shop.", f"waiting{number}."))
    built = flow.propose(manifest=examples.MANIFEST.replace("shop.", f"built{number}."))
    flow.finish(flow.start(flow.approve(built)))
    Cluster.objects.filter(pk=built.cluster_id).update(drift_count=1, pod_range="100.64.0.0/16")

    claim = api.Claim(
        cluster=cluster.name,
        ownership="owned",
        made_by="sheerplan",
        deleted_by_destroy=True,
        reason="",
    )
    subnet = api.SeenSubnet(id=f"subnet-{number}", zone="a", cidr="10.0.0.0/24")
    vpc = api.SeenVpc(id=f"vpc-{number}", cidrs=("10.0.0.0/16",), owner="", subnets=(subnet,))
    tagged = api.TaggedResource(label="VPC", name=cluster.name, id=vpc.id, claims=(claim,))
    store_scan(flow.account, f"us-west-{number}", vpcs=(vpc,), tagged=(tagged,))

    def propose(body, turn):
        cluster.refresh_from_db()
        return flow.propose(body, f"{examples.EDITED}# {number} {turn}\n", cluster)

    groups = (examples.doing("update", examples.SCALE, name=f"g{n}") for n in range(number))
    body = examples.body(*groups)
    run = flow.finish(flow.start(flow.approve(propose(body, "applied"))))
    review.ask_for_changes(flow.approver, propose(body, "sent back"), "Smaller")
    plan = [propose(body, turn) for turn in range(number + 1)][-1]
    for _ in range(number):
        review.comment(flow.approver, plan, "Why?")
    ids = {"account": flow.account.pk, "cluster": cluster.pk, "plan": plan.pk}
    return ids | {"run": run.pk, "applied": run.plan_id}


def count_queries(client, ids):
    counts = {}
    for address in ADDRESSES:
        with CaptureQueriesContext(connection) as queries:
            response = client.get(address.format(**ids))
            assert response.status_code == 200, address
            response.getvalue()
        # Only reads: sessions, tokens and limits note their last use now and then.
        counts[address] = sum(
            "clusters_" in query["sql"] or "auth_user" in query["sql"]
            for query in queries
            if query["sql"].startswith("SELECT")
        )
    return counts


def test_the_number_of_queries_is_the_same_with_more_rows(client, flow, cluster):
    client.force_login(flow.engineer)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {create_token(flow.engineer, 'pages', 1)}"

    few = count_queries(client, grow(flow, cluster, 1))
    grow(flow, cluster, 2)

    assert count_queries(client, grow(flow, cluster, 3)) == few
