from typing import Any

from django import forms
from django.core.validators import URLValidator

from clusters.models import Cluster
from clusters.permissions.actions import actions_on

ON_OTHER_PAGES = ("submit", "kubeconfig", "add_irsa_role")
ACTS = [act for act in actions_on(Cluster) if act not in ON_OTHER_PAGES]
NEEDS = {
    "scale": ("group", "min_size", "max_size"),
    "restore": ("revision",),
    "upgrade": ("version",),
    "restore_backup": ("backup",),
}
LARGEST_GROUP = 100_000


class ClusterActionForm(forms.Form):
    """Every button of the cluster page."""

    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    reason = forms.CharField(label="Reason", required=False)
    group = forms.CharField(label="Group", required=False)
    instance = forms.RegexField(r"^i-[0-9a-f]{8,17}$", label="Instance ID")
    min_size = forms.IntegerField(label="Minimum", min_value=0, max_value=LARGEST_GROUP)
    max_size = forms.IntegerField(label="Maximum", min_value=0, max_value=LARGEST_GROUP)
    revision = forms.IntegerField(label="Revision", min_value=1)
    version = forms.RegexField(
        r"^v?1\.[0-9]{1,3}\.[0-9]{1,3}$",
        label="Version",
        strip=True,
        error_messages={"invalid": "Write it in full, such as 1.35.2."},
    )
    backup = forms.CharField(label="Backup", max_length=100)
    git_path = forms.RegexField(
        r"^(?!.*(^|/)\.\.(/|$))[\w.@+=-]+(/[\w.@+=-]+)*$",
        label="Path",
        max_length=500,
        strip=True,
        error_messages={"invalid": "Write it from the top folder, such as clusters/shop.yaml."},
    )
    git_url = forms.URLField(
        label="Repository",
        max_length=2000,
        assume_scheme="https",
        validators=[URLValidator(["http", "https"])],
    )
    force = forms.BooleanField(label="Up-to-date instances too")
    cloud_only = forms.BooleanField(label="Without the API")

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        for name, field in self.fields.items():
            field.required = name == "act" or name in NEEDS.get(data.get("act"), ())
