import pytest
from django.urls import reverse

from clusters import jobs
from clusters.changes import cluster_settings, proposals, review
from clusters.identity.accounts import archive_account
from clusters.identity.tokens import create_token
from clusters.jobs.periodic_checks import refresh
from clusters.models import Account, Event
from clusters.permissions.errors import Refused
from tests.clusters import examples
from tests.clusters.pages import store_scan, text_of
from tests.clusters.test_accounts import edit


@pytest.fixture
def client(client, admin):
    client.force_login(admin)
    return client


@pytest.fixture
def archived(flow, cluster, admin):
    """It had a cluster, which was removed."""
    store_scan(flow.account)
    cluster_settings.remove(flow.engineer, cluster)
    archive_account(admin, flow.account)
    return Account.objects.get()


def press(client, action, account):
    return text_of(client.post(reverse(f"account-{action}", args=[account.pk]), follow=True))


def test_pages_say_why_an_account_with_a_cluster_stays(client, account, cluster):
    page = text_of(client.get(reverse("account-edit", args=[account.pk])))
    assert f"{cluster} is in AWS. Destroy it, or remove it" in page
    assert "It can't be disconnected: staging has had clusters" in page
    assert "can't be archived yet" in press(client, "archive", account)
    assert "Archive it instead" in press(client, "disconnect", account)
    assert Account.objects.active().exists()


def test_an_open_plan_must_end_first(client, flow, proposed_plan):
    assert f"Withdraw plan {proposed_plan.pk}" in press(client, "archive", flow.account)
    review.withdraw(flow.engineer, proposed_plan)
    assert "Archived staging" in press(client, "archive", flow.account)
    with pytest.raises(Refused, match="staging is archived"):
        proposals.plan_again(flow.engineer, proposed_plan)
    cluster_settings.remove(flow.engineer, proposed_plan.cluster)


def test_an_archived_account_is_never_reached(client, archived):
    refresh()
    assert "staging is archived" in press(client, "scan", archived)
    assert "staging is archived" in press(client, "test", archived)
    assert "staging is archived" in edit(client, archived).text
    page = text_of(client.post(reverse("ownership"), follow=True))
    assert "staging" not in page
    assert not archived.scans.exists()
    assert Account.objects.get().test_requested_at is None


def test_jobs_that_waited_end_with_the_archiving(client, account, planner):
    press(client, "scan", account)
    press(client, "test", account)
    scan = account.scans.get()
    press(client, "archive", account)
    jobs.scan(scan.pk)
    jobs.try_connection(account.pk)
    assert not planner.scan.called
    assert Account.objects.get().tested_at is None


def test_an_archived_account_takes_no_new_work(client, archived, engineer):
    client.force_login(engineer)
    engineer.drafts.create(account=archived, name="unfinished.k8s.local")
    assert "unfinished.k8s.local" not in client.get(reverse("fleet")).text
    assert "Your accounts are archived" in client.get(reverse("ownership")).text
    assert client.get(reverse("design-new")).status_code == 403
    assert client.get(reverse("import")).status_code == 403
    submission = {"account": "staging", "manifest": examples.MANIFEST, "reason": "Sale"}
    headers = {"Authorization": f"Bearer {create_token(engineer, 'ci', 7)}"}
    reply = client.post("/api/v1/revisions", submission, "application/json", headers=headers)
    assert (reply.status_code, "is archived" in reply.json()["detail"]) == (409, True)


def test_its_auditors_keep_its_history(client, archived, auditor, done_run):
    client.force_login(auditor)
    assert "archived the account staging" in text_of(client.get(reverse("audit")))
    assert "For the sale" in text_of(client.get(reverse("evidence", args=[done_run.plan_id])))
    assert "Archived just now" in text_of(client.get(archived.get_absolute_url()))


def test_restoring_tests_the_connection_and_offers_it_again(client, archived, flow):
    assert "Restored staging" in press(client, "restore", archived)
    assert Account.objects.active().get().test_requested_at
    assert flow.submit().cluster.account == archived


@pytest.mark.parametrize("by_group", [False, True])
def test_disconnecting_hides_no_history_from_auditors(client, account, auditor, by_group):
    if by_group:
        auditor.grants.all().delete()
        account.group_roles.create(group="compliance", role="auditor")
    assert "has auditors" in text_of(client.get(reverse("account-edit", args=[account.pk])))
    assert "Archived staging instead" in press(client, "disconnect", account)
    auditor.grants.get_or_create(account=account, role="auditor")
    assert Event.objects.visible_to(auditor).filter(text="archived the account staging")
