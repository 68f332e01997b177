"""Form fields for a blueprint's choices. Each is typed as one text, and forgives how."""

import re
from collections.abc import Callable
from typing import Any

from django import forms

from planner import api

MAX_LENGTH = 20_000
MAX_NUMBER = 100_000
NOT_KEPT = "A PRIVATE KEY was pasted here. It was not kept."
# What AWS and DNS read in any case.
ANY_CASE = {
    *("name", "zones", "network_id", "network_cidr", "subnets", "utility_subnets"),
    *("admin_access", "ssh_access", "api_public_name", "control_plane_zones"),
    *("control_plane_size", "control_plane_security_groups", "node_security_groups"),
}
LONG_LISTS = {"admin_access", "ssh_access"}
NO_TYPE = "Enter an instance type, such as t3.medium."
# Emptied, these would get a default that nobody chose.
REQUIRED = {
    "kubernetes_version": f"Enter a Kubernetes version, such as {api.releases()[0].latest}.",
    "control_plane_count": "Enter the number of control-plane nodes, such as 1 or 3.",
    "control_plane_size": NO_TYPE,
}
# Every manifest settles these, so their lists have no "Automatic".
SETTLED = {"topology", "dns", "api_loadbalancer_type"}
# Where the wizard differs from the command line.
HELP = {
    "topology": "Instances in private subnets have no public IP, and use a NAT gateway.",
    "network_cidr": "The primary CIDR block, then any secondary ones.",
    "subnet_cidrs": "By subnet name, as NAME=CIDR. Remove a line to give that subnet a free block.",
    "dns": "With none, the API has its NLB's DNS name. The others need a Route 53 hosted zone.",
    "networking": "The CNI plugin, which Sheerplan installs. Others can be named in the YAML.",
    "api_loadbalancer_type": "An NLB. With none, DNS records point at the control-plane nodes.",
    "control_plane_count": "An odd number, so that etcd keeps its quorum.",
    "control_plane_size": "Several become a mixed instances policy.",
    "admin_access": "CIDR blocks or prefix lists that may reach the API. If empty, nobody can.",
    "ssh_access": "CIDR blocks or prefix lists that may use SSH. If empty, nobody can.",
    "ssh_public_key": "Paste an OpenSSH public key, such as the line in ~/.ssh/id_ed25519.pub.",
}
PLACEHOLDERS = {
    "name": "shop.example.com",
    "admin_access": "203.0.113.0/24",
    "ssh_access": "203.0.113.0/24",
    "cloud_labels": "team=platform",
    "network_id": "A VPC of its own",
}
CODE = {"class": "mono", "spellcheck": "false", "autocapitalize": "off"}
_BETWEEN_PAIRS = r"(?<!\s)(?:\s*+,\s*+(?=[^,=]++=)|\s++(?=[^\s,=]++=))"


def words(text: str) -> list[str]:
    return [word for word in re.split(r"[,\s]+", text) if word]


def storable(text: str) -> str:
    """What a draft stores of a field: enough to show that it is too long, and never a secret."""
    text = text[: 2 * MAX_LENGTH].replace("\r\n", "\n").replace("\0", "").strip()
    return NOT_KEPT if "PRIVATE KEY" in text else text


def display_text(value: object) -> str:
    """A choice as its field shows it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case tuple():
            return ", ".join(value)
        case dict():
            return "\n".join(f"{key}={each}" for key, each in value.items())
    return str(value).strip()


class Text(forms.CharField):
    def __init__(self, spell: Callable[[str], str] = str, **options: Any) -> None:
        super().__init__(max_length=MAX_LENGTH, **options)
        self.error_messages["max_length"] = f"This field takes at most {MAX_LENGTH:,} characters."
        self.spell = spell

    def clean(self, value: Any) -> Any:
        return self.parse(super().clean(value))

    def parse(self, text: str) -> Any:
        if "PRIVATE KEY" in text:
            raise forms.ValidationError("That is a private key. Paste the .pub file instead.")
        return self.spell(text)


class Words(Text):
    def parse(self, text: str) -> tuple[str, ...]:
        self.validate(words(text))  # commas alone are as empty as nothing
        return tuple(map(self.spell, words(text)))


class Pairs(Text):
    """KEY=VALUE. Alone on its line, a pair may hold spaces and commas."""

    def __init__(self, present: dict[str, str], **options: Any) -> None:
        super().__init__(**options)
        self.present = {f"{key}={value}".strip(): (key, value) for key, value in present.items()}

    def parse(self, text: str) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for line in filter(None, map(str.strip, text.splitlines())):
            if line in self.present:
                pairs.update([self.present[line]])
                continue
            several = _BETWEEN_PAIRS if line.count("=") > 1 else r"\n"
            for pair in re.split(several, line.strip(", ")):
                key, equals, value = (part.strip() for part in pair.partition("="))
                if not (key and equals):
                    raise forms.ValidationError(f"Write “{pair}” as KEY=VALUE.")
                if pairs.setdefault(key, value) != value:
                    raise forms.ValidationError(f"“{key}” has two values. Keep one.")
        return pairs


def _spelling(name: str) -> Callable[[str], str]:
    if name == "egress":
        return lambda word: "External" if word.lower() == "external" else word.lower()
    if name == "dns_zone":
        return lambda zone: zone.upper() if re.fullmatch(r"(?i)z\w{9,}", zone) else zone
    return str.lower if name in ANY_CASE else str


def field_for(name: str, present: Any, typed: str = "") -> forms.Field:
    """The field for a choice, given the value that it has now and what is typed over that."""
    option, default = api.OPTIONS[name], api.Blueprint.model_fields[name].default
    common: dict[str, Any] = {
        "label": option.label,
        "help_text": HELP.get(name, option.help),
        "required": name in REQUIRED,
        "error_messages": {"required": REQUIRED.get(name, "")},
    }
    attrs = {**CODE, "placeholder": PLACEHOLDERS.get(name, "")}
    lines = forms.Textarea({**attrs, "rows": 2})
    if option.choices:
        choices = {} if name in SETTLED or (default and present) else {"": "Automatic"}
        choices |= option.choices | ({present: present} if present else {}) | option.choices
        for value in option.not_installed:
            if value in (present, typed):
                choices[value] += " (Sheerplan doesn't install it)"
            else:
                del choices[value]
        return forms.ChoiceField(choices=list(choices.items()), **common)
    if option.shape == "switch" and default is None:
        select = forms.Select(choices=[("", "Automatic"), ("true", "Yes"), ("false", "No")])
        return forms.NullBooleanField(widget=select, **common)
    if option.shape == "switch":
        return forms.BooleanField(widget=forms.CheckboxInput({"value": "true"}), **common)
    if option.shape == "number":
        # Not type=number, which sends nothing at all for what it can't read.
        digits = forms.TextInput({"inputmode": "numeric"})
        return forms.IntegerField(min_value=0, max_value=MAX_NUMBER, widget=digits, **common)
    if option.shape == "map":
        return Pairs(present, widget=lines, **common)
    widget = lines if name in (*LONG_LISTS, "ssh_public_key") else forms.TextInput(attrs)
    return (Words if option.shape == "list" else Text)(_spelling(name), widget=widget, **common)
