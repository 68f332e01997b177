"""What to change in many clusters, and the buttons of a change set's page."""

from datetime import timedelta
from typing import Any

from django import forms

from clusters.changes.change_sets.edits import FleetEdit
from clusters.changes.change_sets.opening import STAGES
from clusters.changes.change_sets.stages import MOST_AT_ONCE
from planner import api

# Only suggestions: any field of kops can be typed.
COMMON_FIELDS = (
    *("additionalPolicies.node", "cloudLabels", "clusterAutoscaler.enabled", "image"),
    *("instanceMetadata.httpTokens", "kubelet.maxPods", "kubernetesApiAccess", "machineType"),
    *("maxSize", "minSize", "networkCIDR", "networking", "nodeTerminationHandler.enabled"),
    *("rootVolumeSize", "sshAccess", "taints"),
)
LASTING = {days: timedelta(days) for days in (1, 3, 7)}
ACTS = ("approve", "plan_again", "start", "release", "resume", "stop", "skip", "withdraw")
_MONO = {"class": "mono", "spellcheck": "false", "autocomplete": "off"}


class FleetEditForm(forms.Form):
    action = forms.ChoiceField(
        label="Change",
        initial="set",
        widget=forms.RadioSelect,
        choices={
            "set": "Set a field",
            "unset": "Remove a field",
            "add": "Add to a list",
            "remove": "Remove from a list",
            "upgrade": "Upgrade Kubernetes",
            "image": "Move to the newest image",
        },
    )
    target = forms.ChoiceField(
        label="Of",
        choices={
            "": "The cluster",
            "all": "All instance groups",
            "Node": "Instance groups of workers",
            "Master": "The control plane's instance groups",
            "Bastion": "Bastions' instance groups",
        },
    )
    group = forms.CharField(
        label="Named", max_length=100, help_text="Such as nodes-*. Empty is all."
    )
    field = forms.CharField(
        max_length=200,
        widget=forms.TextInput(_MONO | {"list": "field-names"}),
        help_text="Its path under spec, such as sshAccess or cloudLabels.team.",
    )
    value = forms.CharField(
        max_length=1000,
        widget=forms.TextInput(_MONO),
        help_text="For a whole list or block, write YAML: [192.0.2.0/24, 198.51.100.0/24].",
    )
    version = forms.RegexField(
        r"^1\.[0-9]{1,3}\.[0-9]{1,3}$",
        strip=True,
        widget=forms.TextInput(_MONO | {"list": "versions"}),
        error_messages={"invalid": "Write it in full, such as 1.35.2."},
    )
    roll = forms.BooleanField(label="Also replace the instances that are out of date afterwards")

    def __init__(self, data: Any) -> None:
        super().__init__(data, use_required_attribute=False)
        action = data.get("action") if data else None
        needed = {"upgrade": ["version"], "image": []}.get(action or "", ["field"])
        for name, field in self.fields.items():
            field.required = name == "action" or name in needed

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("action") != "upgrade":
            self.errors.pop("version", None)  # which is hidden then
        if self.errors:
            return
        if (action := given["action"]) in ("upgrade", "image"):
            self.edit = FleetEdit(kind=action, version=given.get("version", ""))
            return
        try:
            field = api.FieldEdit(
                action=action,
                field=given["field"].removeprefix("spec.").rstrip("."),
                value="" if action == "unset" else given["value"],
                kind="InstanceGroup" if given["target"] else "Cluster",
                role="" if given["target"] == "all" else given["target"],
                group=given["group"] if given["target"] else "",
            )
        except api.ManifestError as error:
            raise forms.ValidationError([f"{f.message} {f.fix}" for f in error.findings]) from None
        if field.field == "kubernetesVersion":
            raise forms.ValidationError("Choose “Upgrade Kubernetes”, which also takes a backup.")
        self.edit = FleetEdit(kind="field", field=field, roll=given["roll"])


class ChangeSetForm(forms.Form):
    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    digest = forms.CharField(required=False, max_length=64)
    days = forms.TypedChoiceField(
        label="Lasts", required=False, coerce=int, choices=[(n, n) for n in LASTING]
    )
    at_once = forms.IntegerField(label="At a time", min_value=1, max_value=MOST_AT_ONCE)
    gates = forms.TypedMultipleChoiceField(
        required=False, coerce=int, choices=[(n, n) for n in STAGES]
    )
    stage = forms.IntegerField(required=False)
    member = forms.IntegerField(required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["at_once"].required = data.get("act") == "start"
