"""All that the command line and the dashboard call. docs/stability.md describes it."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from planner.account_plans import plan, plan_each
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.boot.releases import Release, has_ended, release_of, releases
from planner.console import console_url
from planner.engine.review import explain, remainder
from planner.findings import Edit, Finding, Place
from planner.formats import NewerFormatError
from planner.icons import icon_of
from planner.inventory import (
    Claim,
    Inventory,
    SeenImage,
    SeenPrefixList,
    SeenSubnet,
    SeenVpc,
    SeenZone,
    TaggedResource,
)
from planner.layout.allocation import allocate_cidr, allocate_cidrs, free_blocks
from planner.manifest.models import Manifest
from planner.manifest.reader import ManifestError, Reading, Source, as_text, read
from planner.manifest.syntax import MAX_BYTES
from planner.names import partition, service_account_role
from planner.planning import check
from planner.plans import (
    AccessPath,
    Action,
    Bystander,
    Endpoints,
    Failure,
    FieldChange,
    Group,
    Item,
    KopsChange,
    KopsInstance,
    KopsPreview,
    KopsState,
    NeighbourSubnet,
    Origin,
    Outcome,
    Pins,
    Plan,
    PlannedSubnet,
    Risk,
    Setting,
    SettingChange,
    StepEvent,
    Usage,
)
from planner.topology import Topology

if TYPE_CHECKING:
    from planner.applying import apply
    from planner.blueprint import (
        OPTIONS,
        PRESETS,
        Blueprint,
        Design,
        GroupDetails,
        NodeGroup,
        Option,
        Preset,
        blueprint_of,
        choice_of,
        clone,
        copied_settings,
        group_details_of,
        kops_commands,
        new,
        revise,
    )
    from planner.comparing import diff, with_settings
    from planner.cost import (
        CostLine,
        Estimate,
        InstanceType,
        Prices,
        estimate,
        fetch_prices,
        instance_types,
    )
    from planner.discovery.scan import identify, scan
    from planner.discovery.state_store import read_stored, stored_clusters
    from planner.kops.edits import kops_diff
    from planner.kops.planning import plan_with_kops
    from planner.kops.process import Kops
    from planner.kops.progress import left_to_apply
    from planner.kops.running import apply_with_kops
    from planner.kops.script import kops_script
    from planner.kops.specs import caught_up, manifest_for_kops, stored_sources, unstored
    from planner.manifest.editor import edit
    from planner.manifest.fields import FieldEdit, field_values, is_field
    from planner.operations.credentials import credential, key_pair, kubeconfig
    from planner.operations.health import backups, health
    from planner.operations.models import Backup, Credential, Health, Node, Operation, Timeouts
    from planner.operations.planning import plan_operation
    from planner.operations.running import operate
    from planner.outputs import Outputs, outputs
    from planner.role_policies import iam_policy
    from planner.wildcards import iam_wildcards
else:

    def __getattr__(name: str) -> Any:
        for module in _LAZY_MODULES if name in __all__ else ():
            found = getattr(import_module(f"planner.{module}"), name, None)
            if not isinstance(found, ModuleType | None):  # such as planner.blueprint.diff
                return globals().setdefault(name, found)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# Searched in this order. `check` needs none of them, and loading all would add 8% to its work.
_LAZY_MODULES = (
    *("cost", "blueprint", "comparing", "discovery.scan", "applying", "manifest.editor"),
    *("discovery.state_store", "operations.models", "operations.health", "operations.credentials"),
    *("operations.planning", "operations.running", "role_policies", "kops.specs"),
    *("kops.edits", "kops.progress", "kops.script", "kops.process", "kops.planning"),
    *("kops.running", "manifest.fields", "outputs", "wildcards"),
)

__all__ = [
    "MAX_BYTES",
    "OPTIONS",
    "PRESETS",
    "Access",
    "AccessPath",
    "Action",
    "AwsError",
    "Backup",
    "Blueprint",
    "Bystander",
    "Claim",
    "CostLine",
    "Credential",
    "Design",
    "Edit",
    "Endpoints",
    "Estimate",
    "Failure",
    "FieldChange",
    "FieldEdit",
    "Finding",
    "Group",
    "GroupDetails",
    "Health",
    "InstanceType",
    "Inventory",
    "Item",
    "Kops",
    "KopsChange",
    "KopsInstance",
    "KopsPreview",
    "KopsState",
    "Manifest",
    "ManifestError",
    "NeighbourSubnet",
    "NewerFormatError",
    "Node",
    "NodeGroup",
    "Operation",
    "Option",
    "Origin",
    "Outcome",
    "Outputs",
    "Pins",
    "Place",
    "Plan",
    "PlannedSubnet",
    "Preset",
    "Prices",
    "Reading",
    "Release",
    "Risk",
    "SeenImage",
    "SeenPrefixList",
    "SeenSubnet",
    "SeenVpc",
    "SeenZone",
    "Setting",
    "SettingChange",
    "Source",
    "StepEvent",
    "TaggedResource",
    "Timeouts",
    "Topology",
    "Usage",
    "allocate_cidr",
    "allocate_cidrs",
    "apply",
    "apply_with_kops",
    "as_text",
    "backups",
    "blueprint_of",
    "caught_up",
    "check",
    "choice_of",
    "clone",
    "console_url",
    "copied_settings",
    "credential",
    "diff",
    "edit",
    "estimate",
    "explain",
    "fetch_prices",
    "field_values",
    "free_blocks",
    "group_details_of",
    "has_ended",
    "health",
    "iam_policy",
    "iam_wildcards",
    "icon_of",
    "identify",
    "instance_types",
    "is_field",
    "key_pair",
    "kops_commands",
    "kops_diff",
    "kops_script",
    "kubeconfig",
    "left_to_apply",
    "manifest_for_kops",
    "new",
    "operate",
    "outputs",
    "partition",
    "plan",
    "plan_each",
    "plan_operation",
    "plan_with_kops",
    "read",
    "read_stored",
    "release_of",
    "releases",
    "remainder",
    "revise",
    "scan",
    "service_account_role",
    "stored_clusters",
    "stored_sources",
    "unstored",
    "with_settings",
]
