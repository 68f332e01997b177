"""What holds after any sequence of clicks, jobs, changes by hand and changes of roles."""

import random
import re
from dataclasses import dataclass
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from django.test import Client

from clusters import jobs
from clusters.changes import proposals, runs
from clusters.identity.users import save_user
from clusters.models import Cluster, Event, Plan, Run
from clusters.permissions.errors import Refused
from planner import api
from tests.clusters import examples
from tests.clusters.changes.test_approval import let_pass, set_policy
from tests.clusters.conftest import make_user
from tests.clusters.pages import text_of

STEPS = 100
TYPED = {"text": "Why?", "reason": "Sale", "typed_name": examples.NAME, "version": "1.34.2"}
# How much likelier than others a button is pressed, so that plans get far. Removing ends it all.
WEIGHTS = {"approve_and_apply": 8, "approve": 5, "apply": 8, "resume": 4, "plan_again": 3}
WEIGHTS |= {"remove": 0, "upgrade": 0, "schedule": 0, "comment": 0.3, "withdraw": 0.3, "stop": 0.5}
PASS = 2  # and how likely it is that none is


class Buttons(HTMLParser):
    """What each enabled button of the workflow posts, with all of its form's boxes ticked."""

    def __init__(self, html):
        super().__init__()
        self.found, self.form = [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.action, self.form = attrs.get("action"), {"ticks": []}
        elif tag == "input" and attrs.get("name") == "ticks":
            self.form["ticks"].append(attrs["value"])
        elif tag == "input" and attrs.get("type") == "hidden":
            self.form[attrs["name"]] = attrs["value"]
        elif tag == "button" and "disabled" not in attrs:
            if attrs.get("name") in ("act", "revision"):
                self.found.append((self.action, self.form | {attrs["name"]: attrs["value"]}))
            elif attrs.get("id") == "stop":
                self.found.append((None, {"act": "stop"}))


@dataclass
class Click:
    client: Client
    url: str
    data: dict
    page: str  # its words

    def send(self):
        return self.client.post(self.url, self.data)


class Simulation:
    """The account has one value that can differ: the maximum size of an instance group."""

    def __init__(self, seed, flow, admin, planner):
        self.random, self.flow, self.admin, self.planner = random.Random(seed), flow, admin, planner
        self.max_size = 2  # None once it is destroyed
        self.both = make_user("both", flow.account, "engineer", "approver")
        self.clients = {}
        for user in (flow.engineer, flow.approver, self.both):
            self.clients[user] = Client()
            self.clients[user].force_login(user)
        self.put_off = []  # on pages that were left open
        self.without_role = False

    @property
    def cluster(self):
        return Cluster.objects.get()

    def step(self):
        moves = {self.click: 10, self.click_later: 2, self.work: 12, self.edit: 2, self.by_hand: 2}
        moves |= {self.wait: 0.7, self.change_role: 1, self.change_policy: 0.3}
        [move] = self.random.choices(list(moves), list(moves.values()))
        pending = [plan for plan in Plan.objects.open() if plan.is_pending]
        click = move()
        for plan in pending:
            plan.refresh_from_db()
            if plan.state in ("superseded", "withdrawn"):
                own_button = click and click.url == plan.get_absolute_url()
                assert own_button or f"replaces plan {plan.pk}," in click.page, click.data

    def offered(self):
        cluster, client = self.cluster, self.random.choice(list(self.clients.values()))
        urls = [cluster.latest_plan.get_absolute_url()] * 8
        urls += [self.random.choice(cluster.plans.all()).get_absolute_url()]
        urls += [cluster.runs.first().get_absolute_url()] * 2
        tab = self.random.choice(["overview", "health", "revisions", "settings"])
        url = self.random.choice([*urls, *[f"{cluster.get_absolute_url()}?tab={tab}"] * 3])
        page = client.get(url)
        buttons = Buttons(page.text).found
        weights = [WEIGHTS.get(data["act"], 1) for _, data in buttons]
        [(action, data)] = self.random.choices([*buttons, (None, None)], [*weights, PASS])
        if not data:
            return None
        sizes = {"min_size": 2, "max_size": self.random.randint(2, 4)}
        return Click(client, action or url, TYPED | sizes | data, text_of(page))

    def click(self):
        """Every button that is offered works, and a second click changes nothing."""
        if click := self.offered():
            refusals = Event.objects.filter(result="refused").count()
            first = click.send()
            assert first.status_code == 302, (click.data, str(Event.objects.first().details))
            if self.random.random() < 0.3:
                self.work()
                refusals = Event.objects.filter(result="refused").count()
            events = Event.objects.count()
            second = click.send()
            assert (second.status_code, second.get("Location")) == (302, first.url), click.data
            assert Event.objects.count() == events, click.data
            assert Event.objects.filter(result="refused").count() == refusals, click.data
        return click

    def click_later(self):
        self.put_off.append(self.offered())
        click = self.put_off.pop(0) if len(self.put_off) > 1 else None
        if click and (reply := click.send()).status_code != 302:
            assert reply.status_code in (200, 403)
            if click.data["act"] in ("ask_for_changes", "comment"):
                assert TYPED["text"] in reply.text
            elif click.data["act"] in ("plan_destroy", "roll", "unprotect"):
                assert f">{TYPED['reason']}<" in reply.text
        return click

    def edit(self):
        """By someone who knows of no open plan."""
        size = self.random.randint(2, 4)
        manifest = examples.MANIFEST.replace("maxSize: 2", f"maxSize: {size}")
        try:
            proposals.submit(
                self.flow.engineer, self.flow.account, manifest, "Edit", cluster=self.cluster
            )
        except Refused:
            assert self.cluster.latest_plan.is_pending

    def by_hand(self):
        if self.max_size:
            self.max_size = size_in(self.cluster.latest_plan.revision)

    def wait(self):
        let_pass(timedelta(hours=self.random.choice([13, 25, 170])))
        if self.random.random() < 0.5:
            jobs.sweep()

    def change_role(self):
        self.without_role = not self.without_role
        roles = ["engineer"] if self.without_role else ["engineer", "approver"]
        save_user(self.admin, self.both, [(self.flow.account, role) for role in roles])

    def change_policy(self):
        set_policy(self.admin, self.flow.account, self.random.randint(1, 2))

    def work(self):
        if plan := Plan.objects.filter(state="planning").first():
            self.planner.plan.return_value = self.body(plan)
            self.planner.plan_operation.return_value = self.body(plan)
            jobs.make_plan(plan.pk)
        elif (queued := Run.objects.active().first()) and (run := runs.claim_run(queued.pk)):
            self.carry_out(run)

    def body(self, plan):
        if plan.destroy:
            return examples.body(*examples.DELETES, destroy=True)
        size = size_in(plan.revision)
        group = examples.GROUP.model_copy(update={"values": {"min_size": 2, "max_size": size}})
        if self.max_size is None:
            group = examples.doing("create", group)
        elif self.max_size != size:
            field = api.FieldChange(name="max_size", before=self.max_size, after=size)
            group = examples.doing("update", group, fields=(field,))
        return examples.body(group)

    def carry_out(self, run):
        body = self.body(run.plan)
        if body.digest != run.plan.digest:
            return runs.end_run(run, "stale")
        runs.create_steps(run, body)
        state = self.random.choice(["done", "done", "failed", "failed", "stopped", "stale"])
        if state == "done" or (state == "failed" and self.random.random() < 0.5):
            for step in run.steps.all():
                runs.save_step(run, api.StepEvent(address=step.address, state="done"))
            self.max_size = None if run.plan.destroy else size_in(run.plan.revision)
        return runs.end_run(run, state, snapshot=body)

    def check_applied_revision(self):
        """It was approved, or has a size that was and was never sent back."""
        cluster = self.cluster
        last = cluster.plans.filter(state__in=["applied", "empty"], revision=cluster.applied)
        if not cluster.applied or last.filter(state="applied").exists():
            return
        assert not cluster.plans.filter(
            revision=cluster.applied, state="rejected", pk__lt=last.last().pk
        )
        earlier = cluster.plans.filter(pk__lt=last.last().pk)
        done = earlier.filter(runs__steps__state="done") | earlier.filter(state="applied")
        assert size_in(cluster.applied) in {size_in(plan.revision) for plan in done}

    def check_latest_plan(self):
        plan = self.cluster.latest_plan
        text = text_of(self.clients[self.flow.engineer].get(plan.get_absolute_url()))
        if plan.runs.filter(steps__state="done").exists():
            assert "Nothing was written" not in text
        if shown := re.search(r"Approvals (\d) of (\d)", text):
            count, needed = map(int, shown.groups())
            assert count <= needed
            if plan.is_pending and plan.state in ("proposed", "approved"):
                assert (count == needed) == (plan.state == "approved")
            if plan.state == "applied":
                assert count == needed
            elif not plan.is_open:
                assert count == 0
            elif self.without_role and plan.state != "applying":
                assert not re.search(r"Approvals \d of \d(: | ?\w+ [^,]*, )both", text)


def size_in(revision):
    return int(re.search(r"maxSize: (\d+)", revision.manifest)[1])


@pytest.mark.parametrize("seed", [1, 6])
def test_any_sequence_of_actions(seed, flow, cluster, admin, planner, monkeypatch):
    monkeypatch.setattr(api, "plan_operation", planner.plan_operation)
    simulation = Simulation(seed, flow, admin, planner)
    for _ in range(STEPS):
        last = Event.objects.first()
        simulation.step()
        if Event.objects.first() != last:
            simulation.check_applied_revision()
            simulation.check_latest_plan()
    assert Plan.objects.count() > 2
