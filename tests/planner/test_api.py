import ast
import inspect
from importlib import import_module

from planner import api
from tests.planner.account.designs import design
from tests.planner.emulated import sources


def test_names_that_load_on_first_use_are_members_like_the_others():
    assert set(api.__all__) <= dict(inspect.getmembers(api)).keys()


def test_each_name_is_the_one_that_type_checkers_import():
    nodes = ast.walk(ast.parse(inspect.getsource(api)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: node.module for node in imports for alias in node.names}
    for name in api.__all__:
        assert getattr(api, name) is getattr(import_module(modules[name]), name), name


def test_manifests_share_no_map_that_a_caller_could_fill():
    first = api.read(sources(design())).manifest
    first.spec.cloud_labels["team"] = first.groups[0].spec.kubelet.node_labels["tier"] = "shop"
    second = api.read(sources(design("other.k8s.local"))).manifest
    assert (second.spec.cloud_labels, second.groups[0].spec.kubelet.node_labels) == ({}, {})
