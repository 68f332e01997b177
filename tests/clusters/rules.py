"""Who may do what. test_routes.py fails until each route, operation and button has a row here."""

from dataclasses import dataclass, field

from tests.clusters import examples

# Each holds the one role of that name, in the account that all rows belong to.
ENGINEER, APPROVER, AUDITOR, KUBECONFIG, EMERGENCY = (
    frozenset([name]) for name in ("engineer", "approver", "auditor", "kubeconfig", "emergency")
)
ADMIN = frozenset(["admin"])  # holds no role
OUTSIDER = frozenset(["outsider"])  # engineer, approver and auditor in another account
OWNER = ENGINEER  # of the draft, the look-up and the token, which a fellow engineer can't reach
ENGINEERS = ENGINEER | {"fellow"}
DECIDERS = ENGINEERS | APPROVER
MEMBERS = DECIDERS | AUDITOR | KUBECONFIG | EMERGENCY | ADMIN
SIGNED_IN = MEMBERS | OUTSIDER
ANYONE = SIGNED_IN | {"nobody"}


@dataclass
class Rule:
    row: str = ""  # the attribute of the `world` fixture whose ID is in the address
    GET: frozenset[str] | None = None
    POST: frozenset[str] | None = None
    acts: dict[str, frozenset[str]] = field(default_factory=dict)  # who may POST each `act`
    form: dict[str, object] = field(default_factory=dict)  # enough to get as far as the rule


CLUSTER_ACTS = {
    **dict.fromkeys(["scale", "restore", "revert_drift", "unprotect", "plan_destroy"], ENGINEERS),
    **dict.fromkeys(["remove", "roll", "upgrade", "restore_backup", "catch_up"], ENGINEERS),
    **dict.fromkeys(["back_up", "newest_image", "manage_in_git"], ENGINEERS),
    **dict.fromkeys(["check_drift", "check_health", "preview_destroy"], MEMBERS),
    "protect": DECIDERS,
}
CLUSTER_FORM = {"reason": "Sale", "group": "nodes", "min_size": 2, "max_size": 3, "revision": 1}
CLUSTER_FORM |= {"version": "1.35.2", "backup": "20260101T000000Z.db"}
ROLE_FORM = {"namespace": "shop", "name": "cart", "discovery_store": "s3://oidc", "reason": "Sale"}
ROLE_FORM |= {"policy_arns": "arn:aws:iam::aws:policy/ReadOnlyAccess", "inline_policy": ""}
PLAN_ACTS = {
    **dict.fromkeys(["comment", "apply", "resume", "withdraw_approval"], DECIDERS),
    **dict.fromkeys(["ask_for_changes", "approve", "approve_and_apply"], APPROVER),
    **dict.fromkeys(
        ["plan_again", "take_free_blocks", "withdraw", "include_rolling_update"], ENGINEERS
    ),
    "check_progress": MEMBERS,
    **dict.fromkeys(["schedule", "unschedule"], DECIDERS),
    "add_ticket": ENGINEERS,
    "emergency_apply": EMERGENCY,
    "review_emergency": APPROVER,
}
PLAN_FORM = {"text": "Why?", "apply_at": "2040-01-01T10:00"}
SET_ACTS = {
    **dict.fromkeys(["approve", "start", "release", "resume", "stop", "skip"], DECIDERS),
    **dict.fromkeys(["plan_again", "withdraw"], ENGINEERS),
}
ACCOUNT_FORM = {"alias": "new", "aws_id": "333333333333", "environment": "staging", "approvals": 0}
ACCOUNT_FORM |= {"regions": "us-east-1", "read_role": "read", "write_role": "write"}
ACCOUNT_FORM |= {"webhook_url": "http://127.0.0.1:9/", "notice_emails": "ops@example.com"}
PERSON_FORM = {"username": "new", "email": "", "new_password": "a long enough phrase"}
PERSON_FORM |= {"is_superuser": "on", "is_active": "on"}
PASSWORD_FORM = dict.fromkeys(["old_password", "new_password1", "new_password2"], "a long phrase")
SUBMISSION = {"account": "111111111111", "manifest": examples.EDITED, "reason": "Sale"}

RULES = {
    "/healthz": Rule(GET=ANYONE),
    "/readyz": Rule(GET=ANYONE),
    "/metrics": Rule(GET=frozenset()),  # only for the scraper's own token
    "/sign-in/": Rule(GET=ANYONE, POST=ANYONE, form={"login": "new", "password": "wrong"}),
    "/sign-in/demo/": Rule(POST=ANYONE, form={"username": "admin", "next": "/"}),
    "/sign-in/sso/": Rule(POST=ANYONE),
    "/sign-in/sso/callback/": Rule(GET=ANYONE),
    "/sign-out/": Rule(GET=ANYONE, POST=ANYONE),
    "/password/": Rule(GET=SIGNED_IN, POST=SIGNED_IN, form=PASSWORD_FORM),
    "/tokens/": Rule(GET=SIGNED_IN, POST=SIGNED_IN, form={"name": "ci", "days": 7}),
    "/tokens/<int:pk>/revoke/": Rule("token", POST=OWNER | ADMIN),
    "/internet-access/": Rule(GET=SIGNED_IN),
    "/accounts/": Rule(GET=SIGNED_IN),
    "/accounts/new/": Rule(GET=ADMIN, POST=ADMIN, form=ACCOUNT_FORM),
    "/accounts/<int:pk>/": Rule("account", GET=MEMBERS),
    "/accounts/<int:pk>/edit/": Rule("account", GET=ADMIN, POST=ADMIN, form=ACCOUNT_FORM),
    "/accounts/<int:pk>/test/": Rule("account", POST=ADMIN),
    "/accounts/<int:pk>/scan/": Rule("account", POST=MEMBERS),
    "/accounts/<int:pk>/disconnect/": Rule("account", POST=ADMIN),
    "/accounts/<int:pk>/archive/": Rule("account", POST=ADMIN),
    "/accounts/<int:pk>/restore/": Rule("account", POST=ADMIN),
    "/people/": Rule(GET=SIGNED_IN),
    "/people/new/": Rule(GET=ADMIN, POST=ADMIN, form=PERSON_FORM),
    "/people/<int:pk>/": Rule("person", GET=ADMIN, POST=ADMIN, form=PERSON_FORM),
    "/people/<int:pk>/unlink/": Rule("person", POST=ADMIN),
    "/people/waiting/<int:pk>/": Rule("identity", POST=ADMIN, form={"person": "new"}),
    "/people/groups/": Rule(GET=ADMIN, POST=ADMIN, form={"group": "dev", "role": "approver"}),
    "/people/groups/<int:pk>/remove/": Rule("group_role", POST=ADMIN),
    "/": Rule(GET=SIGNED_IN, POST=SIGNED_IN),
    "/reviews/": Rule(GET=SIGNED_IN),
    "/compare/": Rule(GET=SIGNED_IN),
    "/change-sets/": Rule(GET=SIGNED_IN),
    "/change-sets/new/": Rule(GET=ENGINEERS | OUTSIDER, POST=ENGINEERS | OUTSIDER),
    "/change-sets/<int:pk>/": Rule("change_set", GET=MEMBERS, acts=SET_ACTS, form={"at_once": 1}),
    "/change-sets/<int:pk>/evidence/": Rule("change_set", GET=MEMBERS),
    "/previews/<int:pk>/": Rule("preview", GET=MEMBERS),
    "/accounts/<int:pk>/guardrails/": Rule("account", GET=MEMBERS, POST=ADMIN),
    "/register/": Rule(GET=SIGNED_IN),
    "/register/changes.csv": Rule(GET=SIGNED_IN),
    "/register/roles.csv": Rule(GET=SIGNED_IN),
    "/register/evidence.zip": Rule(GET=SIGNED_IN),
    "/api/v1/previews": Rule(POST=ENGINEERS, form=SUBMISSION),
    "/api/v1/previews/<int:id>": Rule("preview", GET=MEMBERS),
    "/api/v1/clusters/<int:id>/outputs": Rule("cluster", GET=MEMBERS),
    "/search/": Rule(GET=SIGNED_IN),
    "/addresses/": Rule(GET=SIGNED_IN, POST=SIGNED_IN),
    "/addresses/reserved/": Rule(
        GET=ADMIN, POST=ADMIN, form={"cidr": "10.9.0.0/16", "name": "VPN"}
    ),
    "/addresses/reserved/<int:pk>/release/": Rule("reserved_cidr", POST=ADMIN),
    "/ownership/": Rule(GET=SIGNED_IN, POST=SIGNED_IN),
    "/ownership/export.csv": Rule(GET=SIGNED_IN),
    "/audit/": Rule(GET=SIGNED_IN),
    "/audit/verify/": Rule(POST=SIGNED_IN, form={"so_far": ""}),
    "/audit/export.csv": Rule(GET=SIGNED_IN),
    "/audit/export.json": Rule(GET=SIGNED_IN),
    "/clusters/<int:pk>/": Rule("cluster", GET=MEMBERS, acts=CLUSTER_ACTS, form=CLUSTER_FORM),
    "/clusters/<int:pk>/revisions/<int:number>.yaml": Rule("cluster", GET=MEMBERS),
    "/clusters/<int:pk>/edit/": Rule("cluster", GET=ENGINEERS, POST=ENGINEERS),
    "/clusters/<int:pk>/clone/": Rule("cluster", GET=ENGINEERS, POST=ENGINEERS, form={"name": "x"}),
    "/clusters/<int:pk>/service-accounts/new/": Rule(
        "cluster", GET=ENGINEERS, POST=ENGINEERS, form=ROLE_FORM
    ),
    "/clusters/<int:pk>/keep-drift/": Rule("cluster", POST=ENGINEERS),
    "/clusters/<int:pk>/cause-drift/": Rule("cluster", POST=MEMBERS),
    "/clusters/<int:pk>/kubeconfig/": Rule("cluster", POST=KUBECONFIG),
    "/kubeconfigs/<int:pk>/": Rule("kubeconfig", GET=KUBECONFIG, POST=KUBECONFIG),
    "/plans/<int:pk>/": Rule("plan", GET=MEMBERS, acts=PLAN_ACTS, form=PLAN_FORM),
    "/plans/<int:pk>/plan.json": Rule("plan", GET=MEMBERS),
    "/plans/<int:pk>/apply.sh": Rule("plan", GET=MEMBERS),
    "/plans/<int:pk>/run-script/": Rule("plan", POST=MEMBERS),
    "/clusters/<int:pk>/applied-by/": Rule("cluster", POST=ADMIN, form={"applied_by": "kops-job"}),
    "/plans/<int:pk>/evidence/": Rule("plan", GET=MEMBERS),
    "/plans/<int:pk>/evidence.json": Rule("plan", GET=MEMBERS),
    "/runs/<int:pk>/": Rule("run", GET=MEMBERS, POST=DECIDERS),
    "/runs/<int:pk>/log.txt": Rule("run", GET=MEMBERS),
    "/design/": Rule(GET=ENGINEERS | OUTSIDER, POST=ENGINEERS | OUTSIDER),
    "/design/<int:pk>/": Rule("draft", GET=OWNER, POST=OWNER),
    "/import/": Rule(GET=ENGINEERS | OUTSIDER, POST=ENGINEERS | OUTSIDER, form={"text": "a: 1"}),
    "/import/<int:pk>/": Rule("lookup", GET=OWNER, POST=OWNER, form={"cluster": examples.NAME}),
    "/api/v1/": Rule(GET=frozenset()),  # django-ninja's root, which is always a 404
    "/api/v1/docs": Rule(GET=SIGNED_IN),
    "/api/v1/openapi.json": Rule(GET=SIGNED_IN),
    "/api/v1/revisions": Rule(POST=ENGINEERS, form=SUBMISSION),
    "/api/v1/approvals/check": Rule(POST=MEMBERS, form=SUBMISSION),
    "/api/v1/clusters": Rule(GET=SIGNED_IN),
    "/api/v1/clusters/<int:id>": Rule("cluster", GET=MEMBERS),
    "/api/v1/plans": Rule(GET=SIGNED_IN),
    "/api/v1/plans/<int:id>": Rule("plan", GET=MEMBERS),
    "/api/v1/runs": Rule(GET=SIGNED_IN),
    "/api/v1/runs/<int:id>": Rule("run", GET=MEMBERS),
    "/api/v1/events": Rule(GET=SIGNED_IN),
}
