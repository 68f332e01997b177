"""A Kubernetes API on loopback, and the service on the instances, acted out for the emulator."""

import json
import ssl
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from planner.aws.reader import tag_map
from planner.boot.node import codec, records, settings
from planner.names import GROUP_TAG

STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
PAGE = 25  # far below what is asked for, so that lists come in pages


def readiness(ready, message=""):
    return {"conditions": [{"type": "Ready", "status": str(ready), "message": message}]}


class FakeCluster:
    """`tick` does what instances would have done since the last one."""

    def __init__(self, aws, name, folder):
        self.aws, self.prefix = aws, f"{name}/sheerplan/"
        self.nodes, self.pods, self.members = {}, [], {}
        self.log = []  # (verb, subject), in order
        self.users = set()
        self.broken_groups = set()  # their new instances never join
        self.unresponsive_members = set()  # these answer no request
        self.budgets = {}  # pod -> the budget that refuses
        self.service = records.SERVICE  # of members that boot from now on
        self.unreleased = set()  # versions that don't download
        self.metrics = ""
        self.returning = set()  # pods that tolerate the cordon, and come back at once
        self.refusal = None  # (status, body) for the next eviction
        self.readyz = 200, "ok"
        self.running = {}  # instance -> group
        self.fewest = {}  # group -> the fewest schedulable nodes that it has had
        self.most = {}  # group -> the most instances that it has had
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.cluster = self
        self.server.socket = self._tls(folder).wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def get(self, key):
        try:
            return self.aws.s3.get_object(Bucket="state", Key=self.prefix + key)["Body"].read()
        except self.aws.s3.exceptions.NoSuchKey:
            return None

    def put(self, key, value):
        body = value if isinstance(value, bytes) else codec.encode(value)
        self.aws.s3.put_object(Bucket="state", Key=self.prefix + key, Body=body)

    def ids(self, group):
        return sorted(instance for instance, its in self.running.items() if its == group)

    def did(self, verb):
        return [subject for done, subject in self.log if done == verb]

    def add_pod(self, name, node, ready=True, priority=None, **metadata):
        metadata = {"name": name, "namespace": "shop", "uid": name} | metadata
        spec = {"nodeName": node, "priorityClassName": priority}
        self.pods.append({"metadata": metadata, "spec": spec, "status": readiness(ready)})

    def tick(self):
        rows = self.aws.ec2.describe_instances()["Reservations"]
        running = {
            instance["InstanceId"]: tag_map(instance.get("Tags")).get(GROUP_TAG)
            for row in rows
            for instance in row["Instances"]
            if instance["State"]["Name"] == "running"
        }
        for instance in self.running.keys() - running.keys():
            self.log.append(("terminated", instance))
            self.nodes.pop(instance, None)
            self.pods = [pod for pod in self.pods if pod["spec"]["nodeName"] != instance]
        new = sorted(running.keys() - self.running.keys(), key=lambda i: running[i] or "")
        self.running = running
        for instance in new:
            self._boot(instance, running[instance])
        self._measure()

    def answer_requests(self):
        if data := self.get(records.DOWNLOAD_CHECK):
            check = codec.decode(records.DownloadCheck, data)
            error = "curl exited with 22" if check.version in self.unreleased else None
            self.put(records.DOWNLOAD_CHECK, replace(check, answered=True, error=error))
        if (data := self.get(records.BACKUP_REQUEST)) and not self.unresponsive_members:
            request = codec.decode(records.BackupRequest, data)
            self.put(records.Backup(datetime.now(UTC), request.id).key, b"snapshot")
            self.log.append(("backup", request.id))
        if data := self.get(records.RESTORE_REQUEST):
            request = codec.decode(records.RestoreRequest, data)
            listening = self.members.keys() - self.unresponsive_members
            for name in listening:
                self._record(name, prepared=request.id)
            if not self.unresponsive_members:
                self.log.append(("restore", request.backup))
                for name in listening:
                    self._record(name, restored=request.id)

    def _record(self, name, **fields):
        self.members[name] = self.members.get(name, {}) | fields
        member = records.Member(name=name, address="127.0.0.1", **self.members[name])
        self.put(records.MEMBERS + name, member)

    def _boot(self, instance, group):
        if group in self.broken_groups:
            stuck = {"step": "join the cluster", "error": "no route", "updated": ""}
            self.put(
                records.STATUS + instance, records.Status(instance=instance, group=group, **stuck)
            )
        if group in (None, "bastions", *self.broken_groups):
            return
        if group.startswith("cp"):
            applied = codec.decode(settings.Shared, self.get(settings.SHARED)).version
            name = group.removeprefix("cp-")
            self._record(name, instance=instance, version=applied, service=self.service)
            self.version = min(member["version"] for member in self.members.values())
            join = records.Join(token="s3cr3t", ca_certificate="", version=self.version, made="")
            self.put(records.JOIN, join)
            for component in STATIC_PODS:
                marks = {"annotations": {"kubernetes.io/config.mirror": "1"}}
                marks["labels"] = {"component": component}
                self.add_pod(
                    f"{component}-{instance}", instance, True, "system-node-critical", **marks
                )
        version = applied if group.startswith("cp") else self.version
        self.nodes[instance] = {
            "metadata": {"name": instance, "resourceVersion": "1"},
            "spec": {"providerID": f"aws:///us-east-1a/{instance}"},
            "status": readiness(True) | {"nodeInfo": {"kubeletVersion": f"v{version}"}},
        }
        self.add_pod(f"web-{instance}", instance)
        self.add_pod(f"logs-{instance}", instance, ownerReferences=[{"kind": "DaemonSet"}])
        self.log.append(("joined", instance))

    def _measure(self):
        for group in set(self.running.values()):
            ids = self.ids(group)
            nodes = [self.nodes[instance] for instance in ids if instance in self.nodes]
            schedulable = sum(not node["spec"].get("unschedulable") for node in nodes)
            self.fewest[group] = min(self.fewest.get(group, schedulable), schedulable)
            self.most[group] = max(self.most.get(group, 0), len(ids))

    def serve(self, method, path, query, body):
        parts = path.split("/")
        if path == "/readyz":
            return self.readyz
        if path == "/metrics":
            return 200, self.metrics
        if parts[-1] == "poddisruptionbudgets":
            status = {"expectedPods": 2, "disruptionsAllowed": 0}
            named = ({"name": name, "namespace": "shop"} for name in self.budgets.values())
            return 200, {
                "items": [{"metadata": m, "status": status} for m in named],
                "metadata": {},
            }
        if method == "GET":
            items = self.pods if parts[-1] == "pods" else [*self.nodes.values()]
            selector = dict(t.split("=") for t in query.get("fieldSelector", "=").split(","))
            if node := selector.get("spec.nodeName"):
                items = [pod for pod in items if pod["spec"]["nodeName"] == node]
            start = int(query.get("continue", 0))
            more = str(start + PAGE) if start + PAGE < len(items) else ""
            return 200, {"items": items[start : start + PAGE], "metadata": {"continue": more}}
        if parts[-1] == "eviction":
            return self._evict(parts[-2])
        if parts[-1] not in self.nodes:
            return 404, {"message": "not found"}
        self.nodes[parts[-1]]["spec"] |= body["spec"]
        self.log.append(("taint" if "taints" in body["spec"] else "cordon", parts[-1]))
        self._measure()
        return 200, {}

    def _evict(self, pod):
        refusal, self.refusal = self.refusal, None
        if budget := self.budgets.get(pod):
            cause = f"The disruption budget {budget} needs 2 healthy pods and has 2 currently"
            return 429, {"details": {"causes": [{"reason": "DisruptionBudget", "message": cause}]}}
        if refusal:
            return refusal
        (evicted,) = (one for one in self.pods if one["metadata"]["name"] == pod)
        self.pods.remove(evicted)
        if pod in self.returning:
            self.add_pod(pod, evicted["spec"]["nodeName"], uid=f"{pod}-{len(self.log)}")
        self.log.append(("evict", pod))
        return 201, {}

    def _tls(self, folder):
        ca = x509.load_pem_x509_certificate(self.get("pki/ca.crt"))
        signer = serialization.load_pem_private_key(
            self.get("pki/ca.key"), None, unsafe_skip_rsa_key_validation=True
        )
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        day = timedelta(days=1)
        certificate = (
            x509.CertificateBuilder(
                ca.subject, x509.Name.from_rfc4514_string("CN=kube-apiserver"),
                key.public_key(), 1, now - day, now + day,
            )
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("kubernetes")]), False)
            .sign(signer, hashes.SHA256())
        )  # fmt: skip
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        (folder / "server.pem").write_bytes(private + certificate.public_bytes(pem))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        context.load_verify_locations(cadata=self.get("pki/ca.crt").decode())
        context.verify_mode = ssl.CERT_REQUIRED
        return context


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        cluster, url = self.server.cluster, urlsplit(self.path)
        subject = dict(pair for (pair,) in self.connection.getpeercert()["subject"])
        cluster.users.add((subject["commonName"], subject["organizationName"]))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        status, answer = cluster.serve(self.command, url.path, query, sent and json.loads(sent))
        text = isinstance(answer, str)
        data = (answer if text else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if text else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
