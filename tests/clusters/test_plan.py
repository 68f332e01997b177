import html
import re
from dataclasses import replace
from pathlib import Path

import pytest

from clusters.changes import applying, approvals, planning, proposals, review, runs
from clusters.inventory import drift
from clusters.models import Event
from clusters.web.views.plan import TABS
from planner import api
from planner.kinds import KINDS
from tests.clusters import examples
from tests.clusters.pages import MARKUP, buttons_of, queries_of, text_of


def look(client, user, plan, **query):
    client.force_login(user)
    return client.get(plan.get_absolute_url(), query)


def press(client, user, plan, act, **fields):
    client.force_login(user)
    response = client.post(plan.get_absolute_url(), {"act": act, "digest": plan.digest, **fields})
    plan.refresh_from_db()
    return response


def test_the_reviewer_reads_who_why_where_the_risks_and_the_diffs(client, approver, edit_plan):
    text = text_of(look(client, approver, edit_plan))

    for words in (
        "engineer asked just now For the sale",
        "staging 111111111111 us-east-1",
        "Expires in 7 days",
        "2 to update Nothing is deleted.",
        "Wider access Opens port 22 to 198.51.100.0/24.",
        "max_size 2 → 5",
    ):
        assert words in text


def test_the_requester_is_told_why_they_cannot_approve(client, engineer, account, edit_plan):
    engineer.grants.create(account=account, role="approver")

    page = look(client, engineer, edit_plan)

    assert buttons_of(page)["approve"] is False
    assert "someone else must approve it" in text_of(page)


def test_approve_and_apply_leads_to_the_run(client, approver, edit_plan):
    response = press(client, approver, edit_plan, "approve_and_apply")

    assert response.url == edit_plan.runs.get().get_absolute_url()


def test_the_form_signs_the_digest_that_was_on_screen(client, approver, edit_plan):
    assert f'name="digest" value="{edit_plan.digest}"' in look(client, approver, edit_plan).text

    response = press(client, approver, edit_plan, "approve", digest="0" * 64)

    assert "That isn't the plan that is open now" in text_of(response)
    assert edit_plan.state == "proposed"


def test_a_mistyped_name_approves_nothing_and_keeps_the_ticks(client, approver, destroy_plan):
    ticks = list(approvals.confirmations(destroy_plan).ticks)

    response = press(client, approver, destroy_plan, "approve", ticks=ticks, typed_name="shop")

    assert destroy_plan.state == "proposed"
    decision = response.text.partition('aria-label="Decision"')[2].partition("</form>")[0]
    assert decision.count("required checked") == len(ticks) == 3
    press(client, approver, destroy_plan, "approve", ticks=ticks, typed_name=examples.NAME)
    assert destroy_plan.state == "approved"


def test_a_destroy_lists_what_is_deleted_kept_and_in_the_way(client, flow, cluster):
    kept = api.Bystander(label="Bucket", name="state", reason="It is tagged shared.")
    user = api.Bystander(
        label="Subnet", name="b", reason="It is in the VPC.", cluster="b.k8s.local"
    )
    body = examples.body(*examples.DELETES, destroy=True, kept=(kept,), in_the_way=(user,))
    plan = flow.planned(proposals.plan_destroy(flow.engineer, cluster, "Done with it"), body)

    text = text_of(look(client, flow.approver, plan))

    assert "3 to delete" in text
    assert "Bucket state It is tagged shared." in text
    assert "It is in the VPC. b.k8s.local" in text


def test_a_second_round_shows_what_differs_and_the_risks(client, flow, edit_plan):
    press(client, flow.approver, edit_plan, "ask_for_changes", text="Three is enough.")
    field = api.FieldChange(name="max_size", before=2, after=3)
    smaller = examples.doing("update", examples.GROUP, fields=(field,))
    manifest = examples.EDITED.replace("maxSize: 5", "maxSize: 3")
    second = flow.propose(examples.body(smaller, examples.OPEN_SSH), manifest, edit_plan.cluster)

    text = text_of(look(client, flow.approver, second))

    assert "1 of 2 changes differs" in text
    assert "Three is enough." in text
    assert "max_size 2 → 3" in text
    assert "tcp 22 from 198.51.100.0/24" in text


def test_a_refused_comment_is_not_lost(client, approver, edit_plan):
    response = press(client, approver, edit_plan, "comment", text="word " * 1000)

    assert "Keep it to 4,000" in text_of(response)
    assert "word " * 999 in response.text


def test_the_selected_resource_stays_across_tabs(client, approver, edit_plan):
    page = look(client, approver, edit_plan, tab="map", resource=examples.RULES.address)

    assert "ID sg-0a1b2c3d" in text_of(page)
    assert "?tab=ownership&amp;resource=SecurityGroupRules%2Fnodes.shop.k8s.local" in page.text


def test_the_filter_finds_a_change_by_a_value(client, approver, edit_plan):
    text = text_of(look(client, approver, edit_plan, q="198.51.100"))

    assert "ingress" in text
    assert "max_size" not in text


def test_the_manifest_diff_marks_the_edited_line(client, approver, edit_plan):
    page = look(client, approver, edit_plan, tab="manifest")

    assert page.text.count("<ins") == page.text.count("<del") == 1
    assert "maxSize: 5  # for the sale</ins>" in page.text


def test_a_plan_that_is_being_made_reloads_once_it_is(client, flow, planning_plan):
    assert "No worker is running" in text_of(look(client, flow.engineer, planning_plan))
    url, poll = planning_plan.get_absolute_url(), {"HX-Target": "planning"}
    assert client.get(url, headers=poll).status_code == 204

    flow.planned(planning_plan, examples.body())

    assert client.get(url, headers=poll)["HX-Refresh"] == "true"
    assert "The AWS resources match revision 1." in text_of(client.get(url))


def test_an_error_blocks_approval_but_not_the_preview(client, flow):
    plan = flow.propose(examples.body(*examples.CREATES, findings=(examples.error(),)))

    page = look(client, flow.approver, plan)

    assert "approve" not in buttons_of(page)
    assert "10.1.0.0/20 is outside the network. Fix it." in text_of(page)
    assert "3 to create" in text_of(page)


def test_one_mistake_in_many_groups_is_told_once_with_each_place(client, flow):
    errors = [
        replace(examples.error(), document=f"InstanceGroup/{name}", path="spec.image", line=line)
        for name, line in (("a", 10), ("b", 20), ("c", 30))
    ]
    findings = (*errors, examples.error(message="The bucket doesn't exist."))

    page = look(client, flow.approver, flow.propose(examples.body(findings=findings)))

    text = text_of(page)
    assert text.count("is outside the network") == text.count("The bucket doesn't exist.") == 1
    assert "The same in 2 more places" in text
    assert re.findall(r"tab=manifest#L(\d+)", page.text)[:3] == ["10", "20", "30"]


def test_a_plan_that_could_not_be_made_can_be_asked_for_again(client, engineer, planning_plan):
    planning.fail_plan(planning_plan, "The role can't be assumed.")

    assert "The role can't be assumed." in text_of(look(client, engineer, planning_plan))
    assert press(client, engineer, planning_plan, "plan_again").url.endswith(
        f"/{planning_plan.successors.get().pk}/"
    )


def test_a_stale_plan_says_what_moved(client, flow, approved_plan):
    run = runs.claim_run(applying.apply(flow.engineer, approved_plan).pk)
    runs.end_run(run, "stale", moved=["The subnet now exists."])

    for page in (approved_plan, run):
        text = text_of(look(client, flow.engineer, page))
        assert "Nothing was written." in text
        assert "The subnet now exists. Plan again" in text


def test_a_superseded_plan_links_to_its_successor(client, flow, proposed_plan):
    newer = flow.submit(examples.EDITED, proposed_plan.cluster)

    assert f"Open plan {newer.pk}" in text_of(look(client, flow.approver, proposed_plan))


def test_an_edit_of_a_kops_cluster_ends_in_a_download(client, flow, kops_cluster):
    plan = flow.propose(examples.of_kops(examples.SCALE), examples.EDITED, kops_cluster)
    assert "Approve and hand over to kops" in text_of(look(client, flow.approver, plan))
    assert "1 note" in text_of(look(client, flow.approver, plan))
    press(client, flow.approver, plan, "approve")

    press(client, flow.engineer, plan, "apply")
    assert "Download script" not in text_of(look(client, flow.engineer, plan))
    drift.finish_check(plan.cluster, examples.of_kops())
    assert "Download script" in text_of(look(client, flow.engineer, plan))
    assert "maxSize: 5" in client.get(f"{plan.get_absolute_url()}apply.sh").text
    assert plan.state == "exported"


def test_the_json_download_is_the_plan_and_is_recorded(client, auditor, edit_plan):
    client.force_login(auditor)

    data = client.get(f"{edit_plan.get_absolute_url()}plan.json").json()

    assert api.Plan.model_validate(data).digest == data["digest"] == edit_plan.digest
    assert Event.objects.filter(action="download", plan_id=edit_plan.pk).exists()


def test_people_without_the_role_can_neither_see_nor_decide(client, outsider, auditor, edit_plan):
    assert look(client, outsider, edit_plan).status_code == 404
    assert client.get(f"{edit_plan.get_absolute_url()}plan.json").status_code == 404
    refusal = press(client, auditor, edit_plan, "approve")
    assert refusal.status_code == 403
    assert "This takes the approver role in staging." in refusal.text


@pytest.mark.parametrize("tab", TABS)
def test_users_text_stays_text(client, flow, tab):
    fields = [api.FieldChange(name=MARKUP, after=MARKUP, shape=s) for s in ("value", "set", "text")]
    odd = examples.GROUP.model_copy(
        update={"name": MARKUP, "summary": MARKUP, "tags": {MARKUP: MARKUP}, "id": MARKUP}
    )
    odd = examples.doing(
        "update", odd, fields=tuple(fields), risks=(api.Risk(topic="iam", text=MARKUP),)
    )
    subnet = api.PlannedSubnet(name=MARKUP, zone=MARKUP, type="Public", cidr="10.0.0.0/20")
    plan = proposals.submit(flow.engineer, flow.account, f"# {MARKUP}\n{examples.MANIFEST}", MARKUP)
    flow.planned(plan, examples.body(odd, subnets=(subnet,)))
    review.comment(flow.approver, plan, MARKUP, odd.address)

    page = look(client, flow.approver, plan, tab=tab, resource=odd.address, q="<img")

    assert "<img src=x" not in page.text
    assert MARKUP in text_of(page)


def test_700_changes_fold_by_kind_and_cost_no_more_queries(client, flow, proposed_plan):
    client.force_login(flow.approver)
    few = queries_of(client, proposed_plan.get_absolute_url())
    groups = [examples.doing("create", examples.GROUP, name=f"g{n}") for n in range(700)]
    other = examples.MANIFEST.replace(examples.NAME, "large.k8s.local")
    large = flow.propose(examples.body(*groups, examples.DELETES[1]), other)

    assert queries_of(client, large.get_absolute_url()) == few
    text = text_of(client.get(large.get_absolute_url()))
    assert text.index("Delete Subnet us-east-1a") < text.index("Autoscaling group 700")


def test_a_long_fold_is_fetched_when_it_opens_and_is_in_natural_order(client, flow):
    groups = [examples.doing("create", examples.GROUP, name=f"group-{n}") for n in range(50)]
    plan = flow.propose(examples.body(*examples.CREATES, *groups))
    client.force_login(flow.approver)

    for tab in ("changes", "map"):
        page = client.get(plan.get_absolute_url(), {"tab": tab}).text
        address, wanted = re.search(
            r'hx-get="(\?[^"]+)"[^>]* hx-select="#(lazy-.+?)"', page
        ).groups()
        unfolded = client.get(plan.get_absolute_url() + html.unescape(address)).text

        assert "group-49" not in page
        fold = unfolded.partition(f'id="{wanted}"')[2]
        listed = re.findall(r'data-resource="\w+/group-(\d+)"', fold)
        assert listed[-44:] == [str(n) for n in range(6, 50)]


def test_no_page_names_a_kind():
    """Or adding a kind could mean changing the dashboard."""
    root = Path(__file__).parents[2]
    kinds = {kind.__name__ for kind in KINDS} - {"Role", "Subnet", "VpcRange"}  # its own words too
    named = re.compile(rf"""["']({"|".join(kinds)})["'/]|item\.(kind|label) (==|!=|in )""")
    files = [
        *root.glob("clusters/**/*.py"),
        *root.glob("templates/**/*.html"),
        *root.glob("static/**/*.js"),
    ]
    pages = [
        file for file in files if not {"sandbox", "migrations"} & set(file.relative_to(root).parts)
    ]

    assert len(pages) > 100
    assert [
        (file.name, found[0]) for file in pages if (found := named.search(file.read_text()))
    ] == []
