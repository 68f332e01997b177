"""From choices to a manifest, and back."""

from planner.blueprint.choices import OPTIONS, PRESETS, Blueprint, Design, NodeGroup, Option, Preset

__all__ = ["OPTIONS", "PRESETS", "Blueprint", "Design", "NodeGroup", "Option", "Preset"]
