"""Names for what a plan knows only by ID. Addresses keep the IDs, since digests cover them."""

import re
from collections.abc import Mapping

from planner.builders.context import BuildContext
from planner.plans import Bystander, Item

EC2_ID = re.compile(r"[a-z]+-[0-9a-f]+")
WORD = re.compile(r"(?<![\w.:/-])[\w-]+(?![\w:/-]|\.\w)")


def by_id(ctx: BuildContext) -> dict[str, str]:
    """Of the hosted zones, and of what isn't the cluster's own."""
    live, names = ctx.state.live, {zone.id: zone.name for zone in ctx.state.zones}
    for one in live.all:
        found = one.found
        if hasattr(found.resource, "tags") and EC2_ID.fullmatch(found.id):
            name = found.tags.get("Name") or found.aws_name
            if name and (type(found.resource), found.id) not in live.names:
                names[found.id] = name
    return names


def of_item(item: Item, names: Mapping[str, str]) -> Item:
    if not names:
        return item
    title = _in_place_of_ids(item.name, names)
    risks = (risk.model_copy(update={"text": _beside_ids(risk.text, names)}) for risk in item.risks)
    values = (*item.values.values(), *(field.before for field in item.fields))
    # An ID is a whole value, or ends an entry such as "tcp 22 from sg-0a1b2c3d".
    entries = (each for value in values for each in (value if isinstance(value, list) else [value]))
    ids = {entry.rpartition(" ")[2] for entry in entries if isinstance(entry, str)}
    return item.model_copy(
        update={
            "known_as": item.known_as if title == item.name else title,
            "names_of_ids": {id: names[id] for id in sorted(ids) if id in names},
            "risks": tuple(risks),
        }
    )


def of_bystander(one: Bystander, names: Mapping[str, str]) -> Bystander:
    """Only if it has an ID to show beside the name."""
    return one.model_copy(update={"name": _in_place_of_ids(one.name, names)}) if one.id else one


def _in_place_of_ids(text: str, names: Mapping[str, str]) -> str:
    return WORD.sub(lambda word: names.get(word[0], word[0]), text)


def _beside_ids(text: str, names: Mapping[str, str]) -> str:
    def named(word: re.Match[str]) -> str:
        explained = text.startswith(" (", word.end())
        return f"{word[0]} ({names[word[0]]})" if word[0] in names and not explained else word[0]

    return WORD.sub(named, text)
