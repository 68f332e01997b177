"""The OpenAPI document as a page of the dashboard: Swagger UI has no dark mode, and fails axe."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[str, Any]


class Reference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        document = api.get_openapi_schema()
        operations = [
            {
                "verb": verb.upper(),
                "path": path,
                "description": operation.get("description", ""),
                "query": [p["name"] for p in operation["parameters"] if p["in"] == "query"],
                "takes": _content(operation.get("requestBody", {})),
                "gives": {code: _content(reply) for code, reply in operation["responses"].items()},
            }
            for path, verbs in document["paths"].items()
            for verb, operation in verbs.items()
        ]
        shapes = {
            name: [
                (key, _type(field), field.get("description", ""))
                for key, field in schema["properties"].items()
            ]
            for name, schema in document["components"]["schemas"].items()
            if "properties" in schema and name != "Input"  # ninja's name for limit and offset
        }
        context = {"info": document["info"], "operations": operations, "shapes": shapes}
        return render(request, "tokens/reference.html", context)


def _content(message: Json) -> str:
    return _type(message["content"]["application/json"]["schema"]) if message else ""


def _type(schema: Json) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format") or schema.get("type", "any"))
