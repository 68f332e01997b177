"""What must hold of a booted cluster. Each case starts from a healthy one, and leaves one."""

import json
import time

from planner import api
from planner.boot.node import codec
from planner.boot.node.records import JOIN, STATUS, Join
from tests.boot import manifests
from tests.boot.cluster import PREFIX, NotYet, failures
from tests.boot.packages import OLD_VERSION, VERSION

NEW_VOLUME = "sheerplan/new-etcd-volume"


def upgrade(cluster):
    def versions():
        return {
            node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.get("nodes")["items"]
        }

    _store(cluster, "upgraded")
    cluster.create(*manifests.web())
    before = set(cluster.instances.running)
    assert versions() == {f"v{OLD_VERSION}"}

    unreleased = manifests.booted(cluster.members, version="1.34.99")
    state, _, failed = failures(cluster.operate(kind="upgrade", manifest=unreleased))
    assert (state, [f.code for f in failed]) == ("failed", ["DownloadFailed"]), failed
    assert set(cluster.instances.running) == before
    assert not api.plan(cluster.sources).changes
    cluster.say(failed[0].message)

    manifest = manifests.booted(cluster.members)
    outcome = cluster.operate(kind="upgrade", manifest=manifest)
    assert outcome.state == "done", failures(outcome)
    cluster.apply(manifest)
    assert not cluster.wait_until_healthy().outdated
    assert before.isdisjoint(cluster.instances.running)
    assert versions() == {f"v{VERSION}"}
    assert json.loads(cluster.kubectl("get", "--raw=/version"))["gitVersion"] == f"v{VERSION}"
    _expect_data(cluster, "upgraded", "after the upgrade")
    _serves(cluster)

    def proxy():
        daemons = cluster.get("daemonset", "kube-proxy", "--namespace=kube-system")
        return daemons["spec"]["template"]["spec"]["containers"][0]["image"].endswith(VERSION)

    cluster.wait("kube-proxy has the new version", proxy)


def drain(cluster):
    (worker,) = cluster.instances.of("nodes")
    cluster.create(manifests.stubborn(worker.id))

    def runs():
        pods = cluster.get("pods", "--selector=app=stubborn")["items"]
        return [pod for pod in pods if pod["status"]["phase"] == "Running"]

    (pod,) = cluster.wait("its pod runs on the worker", runs)
    outcome = cluster.operate(kind="rolling-update", instances=(worker.id,), drain=60)
    assert outcome.state == "done", failures(outcome)
    events = cluster.get("events", "--field-selector=reason=Scheduled")["items"]
    there = [
        e["message"] for e in events if "stubborn" in e["message"] and worker.id in e["message"]
    ]
    assert len(there) == 2, f"One eviction of {pod['metadata']['name']}, and one return: {there}"
    cluster.wait(None, lambda: cluster.kubectl("delete", "deployment", "stubborn"))
    cluster.wait_until_healthy()


def boot(cluster):
    (worker,) = cluster.instances.of("nodes")

    def labelled():
        nodes = {node["metadata"]["name"]: node for node in cluster.get("nodes")["items"]}
        # Kubernetes takes this taint off only some seconds after a node is Ready.
        if any("/not-ready=" in taint for node in nodes.values() for taint in _taints(node)):
            return None
        return "node-role.kubernetes.io/node" in nodes[worker.id]["metadata"]["labels"] and nodes

    nodes = cluster.wait("the leader has labelled the worker", labelled)
    assert len(nodes) == cluster.members + 1
    for node in nodes.values():
        assert {c["type"]: c["status"] for c in node["status"]["conditions"]}["Ready"] == "True"
        assert node["status"]["capacity"]["pods"] == "42"
    node = nodes.pop(worker.id)
    labels = {"kops.k8s.io/instancegroup": "nodes", "example.com/team": "web"}
    assert labels.items() <= node["metadata"]["labels"].items()
    assert node["spec"]["providerID"] == f"aws:///us-east-1a/{worker.id}"
    assert _taints(node) == {"example.com/team=web:PreferNoSchedule"}, _taints(node)
    for name, node in nodes.items():
        assert _taints(node) == {"node-role.kubernetes.io/control-plane=:NoSchedule"}
        pod = cluster.get("pod", f"kube-apiserver-{name}", "--namespace=kube-system")
        flags = {"--service-node-port-range=31000-31999", "--event-ttl=2h0m0s"}
        assert flags <= set(pod["spec"]["containers"][0]["command"])
    for instance in list(cluster.instances.running.values()):
        assert instance.read("/etc/example/note") == manifests.AWKWARD
        assert instance.read("/etc/greeted") == ""
        assert (
            cluster.instances.run(instance, "sysctl", "-n", "net.ipv4.tcp_keepalive_time") == "600"
        )
    assert worker.read("/etc/own-part") == ""
    cluster.say("labels, taints, flags, files, hooks and sysctls are the manifest's")

    _only_joining_workers_get_certificates(cluster, worker)
    cluster.create(*manifests.web())
    _serves(cluster)
    cluster.wait("add-ons are installed", lambda: "add-on.aws-ebs-csi-driver" in _ledger(cluster))
    controller = cluster.get("deployment", "ebs-csi-controller", "--namespace=kube-system")
    assert controller["spec"]["template"]["spec"]["hostNetwork"]

    def untroubled():
        if any(problems := [cluster.status(name).problems for name in cluster.instances.running]):
            raise NotYet(problems)
        return cluster.wait_until_healthy().backups

    cluster.wait("no job fails, and there is a backup", untroubled)


def replace(cluster):
    _store(cluster, "kept")
    cluster.create(*manifests.web())
    pod = _serves(cluster)

    (member,) = cluster.instances.of("cp-c")
    cluster.instances.reboot(member)
    cluster.s3.delete_object(Bucket="state", Key=PREFIX + STATUS + member.id)
    _expect_data(cluster, "kept", "after one member's power was cut")
    _terminate(cluster, ["cp-a"])
    _expect_data(cluster, "kept", "after one member was replaced")
    _terminate(cluster, cluster.groups)
    _expect_data(cluster, "kept", "after all three were replaced")
    assert _serves(cluster) == pod, "The worker's pod should have run throughout."

    _terminate(cluster, ["cp-b"], lose_volumes=True)
    _expect_data(cluster, "kept", "after a member's volume was lost")

    backup = _back_up(cluster)
    _terminate(cluster, ["cp-a", "cp-c"], lose_volumes=True)
    blank = [instance for group in ("cp-a", "cp-c") for instance in cluster.instances.of(group)]

    def stopped():
        statuses = [cluster.status(instance.id) for instance in blank]
        return all("won't start an empty cluster" in (status.error or "") for status in statuses)

    cluster.wait("two blank members stop and report", stopped)
    time.sleep(20)  # they try again and again, and must not change their minds
    assert stopped()
    for instance in blank:
        assert cluster.instances.run(instance, "ls", "/mnt/etcd") == "lost+found"
    outcome = cluster.operate(kind="restore", backup=backup, cloud_only=True)
    assert outcome.state == "done", failures(outcome)
    _expect_data(cluster, "kept", "after a restore onto the blank volumes")


def roll(cluster):
    _store(cluster, "rolled")
    cluster.create(*manifests.web(), manifests.budget())
    pod, before = _serves(cluster), set(cluster.instances.running)
    (worker,) = cluster.instances.of("nodes")
    cluster.apply(manifests.booted(cluster.members, keepalive=601))

    outcome = cluster.operate(kind="rolling-update", groups=("nodes",), drain=20)
    state, _, failed = failures(outcome)
    assert (state, [f.code for f in failed]) == ("failed", ["DisruptionBudget"]), failures(outcome)
    assert "default/web" in failed[0].message
    assert worker.id in cluster.instances.running
    assert _serves(cluster) == pod
    cluster.say(failed[0].message)

    cluster.wait(None, lambda: cluster.kubectl("delete", "poddisruptionbudget", "web"))
    outcome = cluster.operate(kind="rolling-update")
    assert outcome.state == "done", failures(outcome)
    assert not cluster.wait_until_healthy().outdated
    assert before.isdisjoint(cluster.instances.running)
    assert len(cluster.instances.running) == len(before)
    for instance in list(cluster.instances.running.values()):
        assert (
            cluster.instances.run(instance, "sysctl", "-n", "net.ipv4.tcp_keepalive_time") == "601"
        )
    _expect_data(cluster, "rolled", "after every node was replaced")
    assert _serves(cluster) != pod


def restore(cluster):
    _store(cluster, "before")
    cluster.create(*manifests.web())
    backup = _back_up(cluster)
    _store(cluster, "after")
    cluster.wait(None, lambda: cluster.kubectl("delete", "configmap", "before"))
    _terminate(cluster, ["nodes"])  # so that the worker is one that the snapshot doesn't know
    cluster.wait_until_healthy()

    outcome = cluster.operate(kind="restore", backup=backup)
    assert outcome.state == "done", failures(outcome)
    _expect_data(cluster, "before", "after the restore")
    assert "after" not in cluster.wait(None, lambda: _stored(cluster))
    _serves(cluster)
    _terminate(cluster, ["nodes"])
    cluster.wait_until_healthy()
    cluster.say("a new worker has joined the restored cluster")


def _only_joining_workers_get_certificates(cluster, worker):
    """With the join token, as whoever has the workers' role could ask."""
    (member,) = cluster.instances.of("cp-a")
    token = codec.decode(Join, cluster.read(JOIN)).token
    as_joining = [f"--as=system:bootstrap:{token[:6]}", "--as-group=system:authenticated"]
    as_joining.append("--as-group=system:bootstrappers:kubeadm:default-node-token")
    names = {member.id, worker.id, "i-0123456789abcdef0"}
    for name in names:
        cluster.kubectl(
            "create", *as_joining, "--filename=-", stdin=json.dumps(manifests.request(name))
        )
    time.sleep(15)  # three rounds of the leader
    requests = cluster.get("csr", *names)["items"]
    assert [request.get("status", {}) for request in requests] == [{}] * 3
    cluster.say("the join token gets no certificate for a member, a Node or a stranger")


def _taints(node):
    return {f"{t['key']}={t.get('value', '')}:{t['effect']}" for t in node["spec"]["taints"]}


def _ledger(cluster):
    return cluster.get("configmap", "sheerplan", "--namespace=kube-system")["data"]


def _serves(cluster):
    """The pod's name, once it answers a control-plane node through its Service."""

    def answers():
        pods = cluster.get("pods", "--selector=app=web")["items"]
        url = f"http://{cluster.get('service', 'web')['spec']['clusterIP']}/"
        (member,) = cluster.instances.of("cp-a")
        reply = cluster.instances.run(
            member, "busybox", "timeout", "3", "busybox", "wget", "-qO-", url
        )
        return reply == "hello" and len(pods) == 1 and pods[0]["metadata"]["name"]

    return cluster.wait("a pod answers through its Service", answers)


def _store(cluster, name):
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})


def _stored(cluster):
    return {item["metadata"]["name"] for item in cluster.get("configmaps")["items"]}


def _back_up(cluster):
    outcome = cluster.operate(kind="backup")
    assert outcome.state == "done", failures(outcome)
    return outcome.steps[0].id


def _expect_data(cluster, name, when):
    """Each member's own copy is read, so a member that came back empty can't hide."""
    cluster.wait_until_healthy()
    assert name in cluster.wait(None, lambda: _stored(cluster))
    pki, key = "/etc/kubernetes/pki/etcd", f"/registry/configmaps/default/{name}"
    for group in cluster.groups:
        (member,) = cluster.instances.of(group)
        found = cluster.instances.run(
            *(member, "etcdctl", "get", key, "--keys-only", "--consistency=s"),
            *(f"--cacert={pki}/ca.crt", f"--cert={pki}/server.crt", f"--key={pki}/server.key"),
        )
        assert found == key, f"{group} has no {key}"
    cluster.say(f"every member has the data {when}")


def _terminate(cluster, groups, lose_volumes=False):
    """Terminate instances. Their groups launch others, which boot once this returns."""
    with cluster.instances.lock:
        ended = [instance for group in groups for instance in cluster.instances.of(group)]
        cluster.ec2.terminate_instances(InstanceIds=[instance.id for instance in ended])
        for instance in ended if lose_volumes else ():
            (volume_id,) = instance.facts["volumes"]
            cluster.ec2.delete_volume(VolumeId=volume_id)
        cluster.instances.sync()
    cluster.say(f"terminated {', '.join(groups)}" + (", and their volumes" * lose_volumes))
    if lose_volumes:
        assert {error.code for error in api.apply(cluster.sources).plan.errors} == {
            "etcd-volume-lost"
        }
        names = ",".join(group.removeprefix("cp-") for group in groups)
        cluster.apply(manifests.booted(cluster.members, annotations={NEW_VOLUME: names}))
        cluster.apply(manifests.booted(cluster.members))
