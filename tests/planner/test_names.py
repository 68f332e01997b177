from planner import names


def test_load_balancer_names_are_those_of_kops():
    assert (
        names.elb_name("privatekindnet.example.com", "bastion")
        == "bastion-privatekindnet-ex-70mv5p"
    )


def test_long_names_stay_apart_and_within_their_limits():
    clusters = [f"{'very-long-' * 8}{n}.example.com" for n in range(50)]
    assert {len(names.iam_name(cluster, "nodes")) for cluster in clusters} == {64}
    assert len({names.iam_name(cluster, "nodes") for cluster in clusters}) == 50
    assert len({names.elb_name(cluster, "api") for cluster in clusters}) == 50
    assert "--" not in names.elb_name("a--b.k8s.local", "kops-controller")
