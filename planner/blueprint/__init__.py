"""From choices to a manifest, and back."""

from planner.blueprint.choices import OPTIONS, Blueprint, GroupDetails, NodeGroup, Option
from planner.blueprint.cloning import clone
from planner.blueprint.copied import copied_settings
from planner.blueprint.diff import Design
from planner.blueprint.from_manifest import blueprint_of, choice_of
from planner.blueprint.group_details import group_details_of
from planner.blueprint.kops_cli import kops_commands
from planner.blueprint.presets import PRESETS, Preset
from planner.blueprint.to_manifest import new, revise

__all__ = [
    "OPTIONS",
    "PRESETS",
    "Blueprint",
    "Design",
    "GroupDetails",
    "NodeGroup",
    "Option",
    "Preset",
    "blueprint_of",
    "choice_of",
    "clone",
    "copied_settings",
    "group_details_of",
    "kops_commands",
    "new",
    "revise",
]
