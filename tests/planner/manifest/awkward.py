"""Awkward input, made from a `random.Random`, for the tests that no input gives a traceback."""

import copy
import json
import os
import re
from pathlib import Path

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from planner.manifest.schema import paths_by_name
from tests.planner.account.designs import KEY

DOCS = Path(__file__).parents[3] / "docs"
TEXTS = [
    *(
        "",
        " ",
        "x",
        "a",
        "main",
        "-1",
        "0",
        "1",
        "3",
        "007",
        "1e9",
        "9" * 30,
        "9" * 4_000,
        "٣",
        "²",
    ),
    *(
        "true",
        "null",
        "~",
        "*",
        "<<",
        "{{ x }}",
        "[",
        "'",
        '"',
        "#",
        "a: b",
        "a=b",
        "=",
        ",",
        "a,,b",
    ),
    *(
        "a\nb",
        "\r",
        "\t",
        "\x1b[2J",
        "\x85",
        "\u2028",
        "\ufeff",
        "é",
        "İ",
        "😀",
        "<script>",
        "%s{0}",
    ),
    *("0.0.0.0/0", "::/0", "10.0.0.0/8", "10.0.0.0/32", "172.20.0.0/16", "172.20.0.1/24", "::1"),
    *(
        "255.255.255.255/32",
        "fe80::1%a/64",
        "2001:db8::/56",
        "/64#0",
        "/64#ffff",
        "/0#0",
        "10.1.2.3",
    ),
    *("us-east-1a", "us-east-1b", "us-east-1", "eu-west-1a", "us-west-2-lax-1a", "us-east-١a"),
    *("Public", "Private", "Utility", "DualStack", "External", "Internal", "None", "Master"),
    *(
        "Bastion",
        "Node",
        "io2",
        "t3.micro",
        "t3.micro,m5.large",
        "1.34.1",
        "v1.2",
        "1.999.0",
        "48h",
    ),
    *(
        "50%",
        "2Gi",
        "0.5",
        "1-2",
        "s3://",
        "s3://abc",
        "s3://abc/../",
        "/",
        "/dev/xvdb",
        ".",
        "a.b.",
    ),
    *("vpc-1", "subnet-1", "sg-1", "pl-1", "nat-1", "eipalloc-1", "tgw-1", "i-1", "ami-1", "a/b"),
    *("arn:", "arn:aws:iam::1:policy/a", "[]", "[{}]", '[{"Action": {}}]', "a:NoSchedule", KEY),
    *("ssh-rsa", "ssh-rsa é", "example.com", "/hostedzone/", "a" * 300, "a." * 200),
]
OTHERS = [None, [], {}, [None], [[]], [{}], {"a": None}, {"a": {"b": []}}, True, 0, -1, 10**17, 1.5]
FRAGMENTS = [
    *(b"&a ", b"*a", b"<<: *a\n", b"<<: ", b"? ", b"- ", b": ", b"---\n", b"...\n", b"%YAML 1.1\n"),
    *(b"!!binary ", b"!!set ", b"!x ", b"|\n", b">-\n", b"[", b"]", b"{", b"}", b"'", b'"', b"\\"),
    *(b"\t", b"\r", b"\n", b"  ", b"#", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xc2\x85", b'"\\ud800"'),
]


def seeded(examples):
    """The test takes `random`, the same at each run; MORE_EXAMPLES multiplies them."""
    fixed = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples * int(os.environ.get("MORE_EXAMPLES", "1")),
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: fixed(given(random=st.randoms(use_true_random=True))(test))


def _applied(kind):
    """The fields whose names the manual has: the others are only kept, whatever they hold."""
    named = set(re.findall(r"\w+", (DOCS / "fields.md").read_text()))
    homes = sorted(
        (home for found in paths_by_name(kind).values() for home in found), key=lambda h: h[0]
    )
    return [(path, shape) for path, shape in homes if set(re.findall(r"\w+", path)[1:]) <= named]


FIELDS = {kind: _applied(kind) for kind in ("Cluster", "InstanceGroup", "SSHCredential")}


def value(random, shape):
    """Mostly of the type that the field takes, so that it gets past the schema to the rules."""
    if random.random() < 0.1:
        return copy.deepcopy(random.choice([*OTHERS, random.choice(TEXTS)]))
    match shape.type:
        case "object":
            names = random.sample(sorted(shape.fields), min(len(shape.fields), 4))
            return {name: value(random, shape.fields[name]) for name in names}
        case "list":
            return [value(random, shape.item) for _ in range(random.randrange(3))]
        case "map":
            return {random.choice([*TEXTS[:40], "node"])[:99]: value(random, shape.item)}
        case "bool":
            return random.random() < 0.5
        case "int":
            return random.choice([-1, 0, 1, 2, 100, 10**17])
    return random.choice(TEXTS)


def manifest(random, sample):
    """The sample with a few fields set to awkward values and, at times, its text damaged."""
    documents = list(yaml.load_all(sample, yaml.CSafeLoader))
    kinds = [(document, document["kind"]) for document in documents]
    for _ in range(random.randint(1, 8)):
        document, kind = kinds[0] if random.random() < 0.5 else random.choice(kinds)
        path, shape = random.choice(FIELDS[kind])
        _put(random, document, re.findall(r"\w+|\[\]", path), value(random, shape))
    if random.random() < 0.1:
        return json.dumps(documents, ensure_ascii=False).encode()
    data = yaml.dump_all(documents, Dumper=yaml.CSafeDumper, encoding="utf-8")
    for _ in range(random.choice([0, 0, 0, 1, 3])):
        at = random.choice([m.end() for m in re.finditer(rb"^ *|: ", data, re.MULTILINE)])
        data = data[:at] + random.choice(FRAGMENTS) + data[at + random.choice([0, 0, 9]) :]
    return data


def _put(random, holder, steps, new):
    step, *rest = steps
    if step == "[]":
        holder += [] if holder else [None]
        step = random.randrange(len(holder))
    elif rest:
        holder.setdefault(step, None)
    if not rest:
        holder[step] = new
        return
    kind = list if rest[0] == "[]" else dict
    if not isinstance(holder[step], kind):
        holder[step] = kind()
    _put(random, holder[step], rest, new)


def typed(random, option):
    """What someone might type for a choice, as a flag or in a form."""
    if option.choices and random.random() < 0.8:
        return random.choice(sorted(option.choices))
    if option.shape == "switch" and random.random() < 0.9:
        return random.choice(["true", "false"])
    if option.shape == "number" and random.random() < 0.9:
        return random.choice(["0", "1", "2", "3", "15", "-1", "100000"])
    if option.shape == "map":
        return "=".join(random.choices(TEXTS, k=2))
    fitting = [text for text in TEXTS if text.startswith("us-east-1")] * 9
    texts = TEXTS + (fitting if "zones" in option.flags else [])
    return ",".join(random.choices(texts, k=random.choice([1, 1, 2])))
