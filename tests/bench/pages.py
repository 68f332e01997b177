"""Twenty people browse a fleet of 1,000 clusters, 20,000 plans and a million events."""

import math
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.bench import dashboard
from tests.bench.figures import Figure
from tests.production.servers import Postgres, Redis

SECONDS = 90
THINKING = (2, 4)  # seconds between one answer and a person's next request
# Each page's addresses. {deep} and the like are drawn anew for each request.
PAGES = {
    "fleet": "/ /?page={few} /?need=drifted",
    "fleet, filtered or sorted": "/?q=shop+prod /?q=nothing-{n} /?state=drifted /?sort=-version "
    "/?group=vpc&page={few} /?sort=state&group=account",
    "open to the internet": "/internet-access/ /internet-access/?port=22",
    "reviews": "/reviews/ /reviews/?page={deep} /reviews/?open=2",
    "cluster": "/clusters/{cluster}/ /clusters/{cluster}/?tab=health "
    "/clusters/{cluster}/?tab=drift /clusters/{cluster}/?tab=settings "
    "/clusters/{cluster}/?tab=revisions",
    "cluster's map, addresses and ownership": "/clusters/{cluster}/?tab=map "
    "/clusters/{cluster}/?tab=addresses /clusters/{cluster}/?tab=ownership",
    "plan": "/plans/{plan}/ /plans/{first}/ /plans/{latest}/ /plans/{plan}/?tab=manifest",
    "plan's map, addresses and ownership": "/plans/{first}/?tab=map /plans/{plan}/?tab=addresses "
    "/plans/{plan}/?tab=ownership",
    "run": "/runs/{plan}/ /runs/{first}/",
    "evidence": "/plans/{plan}/evidence/ /plans/{first}/evidence/",
    "ownership": "/ownership/ /ownership/?page={deep}",
    "ownership, filtered": "/ownership/?q={vpc} /ownership/?q=nothing-{n} /ownership/?show=kept "
    "/ownership/?cluster={name} /ownership/?show=deleted&page={deep} /ownership/?q=nat+gateway",
    "address space": "/addresses/ /addresses/?page={some} /addresses/?show=planned",
    "address space, a look-up": "/addresses/?q=10.{octet}.70.1 /addresses/?q=172.20.0.0/20 "
    "/addresses/?q={vpc} /addresses/?q=nothing-{n}",
    "search": "/search/?q={name} /search/?q={vpc} /search/?q=10.{octet}.70.1 "
    "/search/?q=nothing-{n}",
    "audit": "/audit/ /audit/?before={event}",
    "audit, filtered": "/audit/?cluster={name} /audit/?cluster=nothing /audit/?person=Approver-1 "
    "/audit/?person=nobody /audit/?since={day}&until={day} /audit/?until={day}",
    "audit, a saved filter": "/audit/?show=changes /audit/?show=alone /audit/?show=problems "
    "/audit/?show=access /audit/?show=alone&before={event}",
    "audit, a search that matches much": "/audit/?q=port+22 /audit/?q=signed+in /audit/?q=plan "
    "/audit/?q={name} /audit/?q=port+22&cluster={name}&until={day}",
    "audit, a search that matches little or nothing": "/audit/?q={resource} /audit/?q={office} "
    "/audit/?q=OPS-{ticket} /audit/?q=nothing-{n} /audit/?q=10.{octet}.0.0/16",
    "accounts": "/accounts/ /accounts/{account}/",
    "people and tokens": "/people/ /tokens/",
    "wizard and import": "/design/ /clusters/{cluster}/edit/ /import/",
    "API: clusters, plans and runs": "/api/v1/clusters /api/v1/plans /api/v1/runs "
    "/api/v1/plans?offset={offset} /api/v1/runs?offset={offset} /api/v1/plans?state=proposed "
    "/api/v1/plans?cluster_id={cluster} /api/v1/plans/{plan}",
    "API: events": "/api/v1/events?after={event} /api/v1/events?cluster_id={cluster}",
}


class Person:
    def __init__(self, user):
        from clusters.identity.tokens import create_token
        from clusters.models import Cluster

        self.dice, self.engineer = random.Random(user.pk), user.username.startswith("engineer")
        self.clusters, self.fleet = list(Cluster.objects.visible_to(user)), Cluster.objects.count()
        self.headers = {
            "Cookie": f"sessionid={dashboard.session_of(user)}",
            "Authorization": f"Bearer {create_token(user, 'bench', 1)}",
        }

    def fill_in(self, address):
        from tests.bench import history

        number, cluster = self.dice.randint, self.dice.choice(self.clusters)
        plan = cluster.pk + self.fleet * number(1, 18)
        return address.format(
            n=number(1, 10**6),
            few=number(2, 20),
            some=number(2, 82),
            deep=number(1, 900),
            octet=number(0, 222),
            offset=number(0, 19 * len(self.clusters)),
            event=number(1, 1000 * self.fleet),
            day=(cluster.created_at - history.SPAN * self.dice.random()).date(),
            account=cluster.account_id,
            cluster=cluster.pk,
            name=cluster.name,
            vpc=cluster.vpc_id,
            first=cluster.pk,
            plan=plan,
            latest=cluster.latest_plan_id,
            ticket=plan + 1000,
            resource=history.resource_id(plan, 1),
            office=history.office(plan),
        )

    def visit(self, site, address):
        """Milliseconds from connecting to the last byte, so waiting for a thread counts too."""
        address, start = self.fill_in(address), time.perf_counter()
        with site.request(address, self.headers) as response:
            response.read()
        assert response.status == 200, (address, response.status)
        return 1000 * (time.perf_counter() - start)

    def pages(self):
        return [name for name in PAGES if self.engineer or not name.startswith("wizard")]

    def browse(self, site, times, until):
        while True:
            for name in self.dice.sample(self.pages(), len(self.pages())):
                time.sleep(self.dice.uniform(*THINKING))
                if time.monotonic() > until:
                    return
                times[name].append(self.visit(site, self.dice.choice(PAGES[name].split())))


def browse(seconds=SECONDS):
    from django.contrib.auth.models import User

    people, times = [Person(user) for user in User.objects.order_by("pk")], defaultdict(list)
    with dashboard.serving() as site, ThreadPoolExecutor(len(people)) as pool:
        # A process compiles each template when it first needs it.
        warming = " ".join(PAGES.values()).split() * 4
        list(pool.map(lambda address: people[0].visit(site, address), warming))
        until = time.monotonic() + seconds
        list(pool.map(lambda person: person.browse(site, times, until), people))
    everything = [each for page in times.values() for each in page]
    for name in PAGES:
        what = f"{name}, 95th percentile of {len(times[name])}"
        yield Figure(what, percentile(times[name], 95), "ms", 200)
    yield Figure("all pages, 95th percentile", percentile(everything, 95), "ms", 200)
    yield Figure("all pages, median", percentile(everything, 50), "ms")
    yield Figure("requests a second", len(everything) / seconds)


def percentile(values, rank):
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def sizes():
    from django.db import connection

    from clusters import models

    def size(*tables):
        with connection.cursor() as cursor:
            each = " + ".join(f"pg_total_relation_size('{t._meta.db_table}')" for t in tables)
            cursor.execute(f"SELECT {each}")
            return cursor.fetchone()[0] / 1000

    of_plans = size(
        models.Plan, models.PlanBody, models.Revision, models.Approval, models.Run, models.Step
    )
    of_clusters = size(
        models.Cluster,
        models.Snapshot,
        models.ClusterResource,
        models.OpenPort,
        models.Scan,
        models.TaggedResource,
        models.ClusterTag,
        models.VpcCidr,
    )
    for what, total, model in (
        ("a cluster, with its snapshot and its share of scans", of_clusters, models.Cluster),
        ("a plan, with its body, revision and run", of_plans, models.Plan),
        ("an event", size(models.Event), models.Event),
    ):
        yield Figure(f"on disk: {what}", total / model.objects.count(), "kB")


def measure():
    with Postgres() as postgres, Redis() as redis:
        dashboard.install(postgres.url, redis.url)
        from tests.bench import fleet

        fleet.load(fleet.sample())
        yield from browse()
        yield from sizes()
