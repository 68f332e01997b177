"""For each applied field: a value, and where it must then be in the plan or the node settings.

A case is `path: (value, place)`. `[]` in a path is the list's first entry. The words of a place
must be in one line of `test_applied_fields.lines`, in order. With "no" before them, that line
must go. Each table starts with the other fields that its cases need.
"""

import base64

from tests.planner.account.designs import BASTION, PRIVATE, PUBLIC

IAM = "arn:aws:iam::123456789012"
KMS_KEY = "arn:aws:kms:us-east-1:123456789012:key/0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"
CERTIFICATE = "arn:aws:acm:us-east-1:123456789012:certificate/0a1b2c3d"
TARGET_GROUP = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0a1b2c3d"
STATEMENTS = '[{"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "*"}]'
OTHER_KEY = base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()
SPARE_SUBNET = {"name": "b", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.64.0/19"}
EXISTING_VPC = {"networkID": "vpc-0a1b2c3d"}
NLB, MEMBER = "api.loadBalancer", "etcdClusters[].etcdMembers[]"
IRSA, CACHE = "iam.serviceAccountExternalPermissions[]", "kubeDNS.nodeLocalDNS"
MIXED, NEEDS = "mixedInstancesPolicy", "mixedInstancesPolicy.instanceRequirements"
ISSUER = {"discoveryStore": "s3://state/oidc", "enableAWSOIDCProvider": True}
TEMPLATE, ASG = "LaunchTemplate/nodes", "AutoscalingGroup/nodes"


def table(needed, cases):
    return {path: (needed, *case) for path, case in cases.items()}


def resources_of(component, pod):
    """CPU and memory of a static pod."""
    return {
        f"{component}.{resource}{side}": (
            amount,
            f"node/cp patches.{pod} {side.lower()}s.{resource}={amount}",
        )
        for resource, amount in (("cpu", "321m"), ("memory", "765Mi"))
        for side in ("Request", "Limit")
    }


# Of the Cluster and of an InstanceGroup alike.
SOFTWARE = {
    **table(
        {},
        {
            "kubelet.nodeLabels": ({"team": "web"}, "node/nodes node-labels=team=web"),
            "kubelet.taints": (["gpu:NoExecute"], "node/nodes taints.key=gpu"),
            "sysctlParameters": (["fs.file-max=9"], "node/nodes sysctls=fs.file-max=9"),
            "containerd.registryMirrors": (
                {"docker.io": ["https://mirror.example.com"]},
                'node/nodes files.content=[host."https://mirror.example.com"]',
            ),
            "packages": (["nfs-common"], "node/nodes packages=nfs-common"),
            "rollingUpdate.maxSurge": (3, "rolling-update/nodes surge=3"),
            "rollingUpdate.maxUnavailable": ("25%", "rolling-update/nodes unavailable=25%"),
            "rollingUpdate.drainAndTerminate": (False, "rolling-update/nodes =False"),
        },
    ),
    **table(
        {"fileAssets": [{"name": "motd", "content": "aGk="}]},
        {
            "fileAssets[].name": ("issue", "node/nodes files.path=/srv/kubernetes/assets/issue"),
            "fileAssets[].path": ("/etc/motd", "node/nodes files.path=/etc/motd"),
            "fileAssets[].content": ("hello", "node/nodes files.content=hello"),
            "fileAssets[].isBase64": (True, "node/nodes files.base64=True"),
            "fileAssets[].mode": ("0755", f"node/nodes files.mode={0o755}"),
            "fileAssets[].roles": (["Master"], "no node/nodes files.path motd"),
        },
    ),
    **table(
        {"hooks": [{"name": "tune", "manifest": "ExecStart=/bin/true"}]},
        {
            "hooks[].name": ("warm", "node/nodes units.name=warm.service"),
            "hooks[].roles": (["Master"], "no node/nodes units.name=tune.service"),
            "hooks[].disabled": (True, "node/nodes units.text=None"),
            "hooks[].requires": (["a.service"], "node/nodes units.text Requires=a.service"),
            "hooks[].before": (["a.service"], "node/nodes units.text Before=a.service"),
            "hooks[].manifest": ("ExecStart=/bin/date", "node/nodes units.text /bin/date"),
            "hooks[].useRawManifest": (True, "node/nodes units.text=ExecStart=/bin/true"),
        },
    ),
    **table(
        {"hooks": [{"name": "tune", "execContainer": {"image": "busybox"}}]},
        {
            "hooks[].execContainer.image": ("alpine", "node/nodes units.text ExecStart= alpine"),
            "hooks[].execContainer.command": (["date"], "node/nodes units.text ExecStart= date"),
            "hooks[].execContainer.environment": ({"A": "b"}, "node/nodes units.text --env A=b"),
        },
    ),
}

NETWORK = {
    **table(
        {},
        {
            "networkID": ("vpc-0a1b2c3d", "Subnet/a. vpc=vpc-0a1b2c3d"),
            "networkCIDR": ("172.20.0.0/17", "Vpc/ cidr=172.20.0.0/17"),
            "additionalNetworkCIDRs": (["172.21.0.0/16"], "VpcRange/ cidr=172.21.0.0/16"),
            "nonMasqueradeCIDR": ("10.0.0.0/10", "node/nodes non_masquerade=10.0.0.0/10"),
            "podCIDR": ("100.112.0.0/12", "node/cp podSubnet=100.112.0.0/12"),
            "serviceClusterIPRange": ("100.72.0.0/16", "node/cp serviceSubnet=100.72.0.0/16"),
            "DisableSubnetTags": (True, "no Subnet/a. tags.kubernetes.io/role/elb"),
            "kubernetesApiAccess": (["192.0.2.0/24"], "Rules/api-elb ingress=tcp 443 192.0.2.0/24"),
            "sshAccess": (["192.0.2.0/24"], "Rules/nodes ingress=tcp 22 192.0.2.0/24"),
            "nodePortAccess": (
                ["192.0.2.0/24"],
                "Rules/nodes ingress=tcp 30000-32767 192.0.2.0/24",
            ),
            "masterPublicName": ("k8s.example.com", "DnsRecord/ host=k8s.example.com"),
            "dnsZone": ("demo.example.com", "DnsRecord/ hosted_zone=demo.example.com"),
            "topology.dns.type": ("None", "no DnsRecord/"),
        },
    ),
    **table(
        {"subnets": [SPARE_SUBNET, *PUBLIC]},
        {
            "subnets[].name": ("c", "Subnet/c. cidr=172.20.64.0/19"),
            "subnets[].type": ("Utility", "Subnet/b. tags.SubnetType=Utility"),
            "subnets[].zone": ("us-east-1b", "Subnet/b. zone=us-east-1b"),
            "subnets[].cidr": ("172.20.96.0/19", "Subnet/b. cidr=172.20.96.0/19"),
            "subnets[].ipv6CIDR": ("/64#7", "Subnet/b. ipv6=/64#7"),
        },
    ),
    **table(EXISTING_VPC, {"subnets[].id": ("subnet-0a1b2c3d", f"{ASG} subnets=subnet-0a1b2c3d")}),
    **table(
        {"subnets": PRIVATE, **EXISTING_VPC},
        {
            "subnets[].egress": ("nat-0a1b2c3d", "Route/0.0.0.0/0 private target=nat-0a1b2c3d"),
            "subnets[].publicIP": ("192.0.2.9", "NatGateway/ elastic_ip=192.0.2.9"),
        },
    ),
    **table(
        {"subnets[].additionalRoutes": [{"cidr": "10.1.0.0/16", "target": "tgw-0a1b2c3d"}]},
        {
            "subnets[].additionalRoutes[].cidr": ("10.2.0.0/16", "Route/ destination=10.2.0.0/16"),
            "subnets[].additionalRoutes[].target": ("pcx-0a1b2c3d", "Route/10.1 target=pcx-0a1b"),
        },
    ),
}

LOAD_BALANCERS = {
    **table({"api": {}}, {"topology.masters": ("private", "LoadBalancer/api")}),
    **table({"api": {}, "topology.masters": "private"}, {"api.dns": ({}, "no LoadBalancer/api")}),
    **table(
        EXISTING_VPC,
        {
            f"{NLB}.type": ("Internal", "LoadBalancer/api scheme=internal"),
            f"{NLB}.additionalSecurityGroups": (
                ["sg-0a"],
                "LoadBalancer/api security_groups=sg-0a",
            ),
            f"{NLB}.securityGroupOverride": ("sg-0a", "LoadBalancer/api security_groups=sg-0a"),
            f"{NLB}.sslCertificate": (CERTIFICATE, f"Listener/ :443 certificate={CERTIFICATE}"),
            f"{NLB}.crossZoneLoadBalancing": (True, "LoadBalancer/api cross_zone=True"),
        },
    ),
    **table(
        {f"{NLB}.sslCertificate": CERTIFICATE, f"{NLB}.accessLog.bucket": "logs"},
        {
            f"{NLB}.sslPolicy": (
                "ELBSecurityPolicy-FS-2018-06",
                "Listener/ ssl_policy= FS-2018-06",
            ),
            f"{NLB}.accessLog.bucket": ("audit", "LoadBalancer/api access_logs=audit"),
            f"{NLB}.accessLog.bucketPrefix": ("api", "LoadBalancer/api access_logs=logs/api"),
        },
    ),
    **table(
        {"subnets": [SPARE_SUBNET, *PUBLIC], f"{NLB}.subnets[].name": "a"},
        {
            f"{NLB}.subnets[].name": ("b", "LoadBalancer/api subnets=b."),
            f"{NLB}.subnets[].allocationId": ("eipalloc-0a", "Balancer/api addresses= eipalloc-0a"),
        },
    ),
    **table(
        {f"{NLB}.type": "Internal", f"{NLB}.subnets[].name": "a"},
        {f"{NLB}.subnets[].privateIPv4Address": ("172.20.32.9", "Balancer/api addresses= .32.9")},
    ),
    **table(
        {"subnets": PRIVATE, "groups": BASTION, **EXISTING_VPC},
        {
            "topology.bastion.bastionPublicName": (
                "ssh.example.com",
                "DnsRecord/ host=ssh.example",
            ),
            "topology.bastion.loadBalancer.type": ("Internal", "Balancer/bastion scheme=internal"),
            "topology.bastion.loadBalancer.additionalSecurityGroups": (
                ["sg-0a"],
                "LoadBalancer/bastion security_groups=sg-0a",
            ),
        },
    ),
}

ETCD = {
    **table(
        {},
        {
            "etcdClusters[].cpuRequest": ("321m", "node/cp patches.etcd requests.cpu=321m"),
            "etcdClusters[].memoryRequest": ("765Mi", "node/cp patches.etcd requests.memory=765Mi"),
            f"{MEMBER}.name": ("b", "Volume/b.etcd-main"),
            f"{MEMBER}.encryptedVolume": (False, "Volume/ encrypted=False"),
            f"{MEMBER}.volumeType": ("gp2", "Volume/ volume_type=gp2"),
            f"{MEMBER}.volumeSize": (33, "Volume/ size=33"),
            f"{MEMBER}.volumeIops": (4321, "Volume/ iops=4321"),
            f"{MEMBER}.volumeThroughput": (234, "Volume/ throughput=234"),
        },
    ),
    # The manifest has an error until these are set.
    **table({"etcdClusters[].name": "events"}, {"etcdClusters[].name": ("main", "Volume/a.etcd")}),
    **table(
        {f"{MEMBER}.instanceGroup": "nodes"},
        {f"{MEMBER}.instanceGroup": ("cp", "Volume/ tags.kops.k8s.io/instancegroup=cp")},
    ),
}

PERMISSIONS = {
    **table(
        {},
        {
            "iam.allowContainerRegistry": (True, "RolePolicy/nodes Action=ecr:BatchGetImage"),
            "iam.permissionsBoundary": (f"{IAM}:policy/b", f"Role/nodes boundary={IAM}:policy/b"),
            "additionalPolicies": ({"node": STATEMENTS}, "additional.nodes Action=sqs:SendMessage"),
            "externalPolicies": ({"node": [f"{IAM}:policy/p"]}, "Attachment/ nodes :policy/p"),
            "serviceAccountIssuerDiscovery.discoveryStore": (
                "s3://oidc/demo",
                "node/cp service-account-issuer=https://oidc.s3 /demo",
            ),
        },
    ),
    **table(
        {"serviceAccountIssuerDiscovery.discoveryStore": "s3://oidc/demo"},
        {"serviceAccountIssuerDiscovery.enableAWSOIDCProvider": (True, "OidcProvider/oidc.s3")},
    ),
    **table(
        {
            "serviceAccountIssuerDiscovery.discoveryStore": "s3://oidc/demo",
            "serviceAccountIssuerDiscovery.enableAWSOIDCProvider": True,
            IRSA: {"name": "web", "namespace": "shop", "aws": {"policyARNs": [f"{IAM}:policy/p"]}},
        },
        {
            "serviceAccountIssuerDiscovery.additionalAudiences": (["ci"], "Oidc audiences=ci"),
            f"{IRSA}.name": ("db", "Role/db.shop trust :sub=system:serviceaccount:shop:db"),
            f"{IRSA}.namespace": (
                "blog",
                "Role/web.blog trust :sub=system:serviceaccount:blog:web",
            ),
            f"{IRSA}.aws.policyARNs": ([f"{IAM}:policy/q"], "Attachment/ web.shop :policy/q"),
            f"{IRSA}.aws.inlinePolicy": (STATEMENTS, "RolePolicy/web.shop Action=sqs:SendMessage"),
        },
    ),
}

OIDC = {"oidcIssuerURL": "https://login.example.com", "oidcClientID": "k8s"}
CONTROL_PLANE = {
    **table(
        {},
        {
            **resources_of("kubeAPIServer", "kube-apiserver"),
            **resources_of("kubeControllerManager", "kube-controller-manager"),
            **resources_of("kubeScheduler", "kube-scheduler"),
            "kubernetesVersion": ("1.33.4", "node/nodes version=1.33.4"),
            "clusterDNSDomain": ("k8s.corp", "node/nodes kubelet.clusterDomain=k8s.corp"),
            "additionalSans": (["k8s.corp"], "node/cp certSANs=k8s.corp"),
            "encryptionConfig": (True, "node/cp apiServer encryption-provider-config="),
            "masterKubelet.nodeLabels": ({"team": "web"}, "node/cp node-labels=team=web"),
            "masterKubelet.taints": (["gpu:NoExecute"], "node/cp taints.key=gpu"),
            "kubeAPIServer.serviceNodePortRange": ("31000-31999", "node/cp port-range=31000-31999"),
            "kubeAPIServer.anonymousAuth": (True, "no node/cp files.content anonymous conditions"),
            **{
                f"kubeAPIServer.{field}": (["EventRateLimit"], f"node/cp {flag}=EventRateLimit")
                for field, flag in (
                    ("admissionControl", "enable-admission-plugins"),
                    ("enableAdmissionPlugins", "enable-admission-plugins"),
                    ("appendAdmissionPlugins", "enable-admission-plugins"),
                    ("disableAdmissionPlugins", "disable-admission-plugins"),
                )
            },
        },
    ),
    **table(
        {"kubeAPIServer.authorizationWebhookConfigFile": "/etc/webhook.yaml"},
        {"kubeAPIServer.authorizationMode": ("Webhook", "node/cp -mode=Node,RBAC,Webhook")},
    ),
    **table(
        {
            "kubeAPIServer": OIDC | {"oidcGroupsClaim": "groups"},
            "fileAssets": [{"name": "ca", "path": "/etc/ca.pem", "content": "PEM"}],
        },
        {
            f"kubeAPIServer.{field}": (value, f"node/cp files.content jwt {place}")
            for field, value, place in (
                ("oidcIssuerURL", "https://sso.example.com", '"url": "https://sso.example.com"'),
                ("oidcClientID", "kubectl", '"audiences": "kubectl" claimMappings'),
                ("oidcCAFile", "/etc/ca.pem", '"certificateAuthority": "PEM"'),
                ("oidcUsernameClaim", "email", '"username": "email" "groups":'),
                ("oidcUsernamePrefix", "sso:", '"username": "prefix": "sso:" "groups":'),
                ("oidcGroupsClaim", "teams", '"groups": "claim": "teams"'),
                ("oidcGroupsPrefix", "sso:", '"groups": "prefix": "sso:"'),
                ("oidcRequiredClaim", ["hd=corp"], '"hd" "requiredValue": "corp"'),
            )
        },
    ),
}

ADD_ONS = {
    **table(
        {},
        {
            "kubeProxy.enabled": (False, "ClusterSettings/ kube_proxy=None"),
            f"{CACHE}.enabled": (True, "ClusterSettings/ addons.name=node-local-dns"),
            "cloudConfig.awsEBSCSIDriver.enabled": (False, "no addons.name=aws-ebs-csi-driver"),
            "cloudConfig.manageStorageClasses": (False, "no ClusterSettings/ storageClasses.name"),
            "clusterAutoscaler.enabled": (True, f"{ASG} tags.k8s.io/cluster-autoscaler/enabled"),
            "networking.cilium.ipam": ("eni", "ClusterSettings/ ipam.mode=eni"),
            "networking.cilium.version": ("v1.18.3", "ClusterSettings/ chart.version=1.18.3"),
            "metricsServer.enabled": (True, "ClusterSettings/ addons.name=metrics-server"),
            "certManager.enabled": (True, "ClusterSettings/ addons.name=cert-manager"),
            "awsLoadBalancerController.enabled": (True, "addons.name=aws-load-balancer-controller"),
        },
    ),
    **table(
        {"clusterAutoscaler": {"enabled": True, "expander": "priority"}},
        {
            f"clusterAutoscaler.{field}": (value, f"ClusterSettings/ values.{place}")
            for field, value, place in (
                ("expander", "most-pods", "extraArgs.expander=most-pods"),
                ("customPriorityExpanderConfig", {"7": ["gpu.*"]}, "expanderPriorities.7=gpu"),
                ("image", "example.com/scaler:1", "image.repository=example.com/scaler"),
                ("cpuRequest", "321m", "resources.requests.cpu=321m"),
                ("memoryRequest", "765Mi", "resources.requests.memory=765Mi"),
                ("podAnnotations", {"team": "ops"}, "podAnnotations.team=ops"),
            )
        },
    ),
    **table(
        {"nodeTerminationHandler": {}},
        {
            f"nodeTerminationHandler.{field}": (value, place)
            for field, value, place in (
                ("enabled", False, "no addons.name=aws-node-termination-handler"),
                ("enableSQSTerminationDraining", False, "no Queue/"),
                ("enableSpotInterruptionDraining", False, "no EventRule/ Spot"),
                ("enableScheduledEventDraining", False, "no EventRule/ aws.health"),
                ("enableRebalanceDraining", True, "EventRule/ Rebalance"),
                ("managedASGTag", "drained", "ClusterSettings/ managedTag=drained"),
            )
        },
    ),
    **table(
        {"nodeTerminationHandler.enableSQSTerminationDraining": False},
        {"nodeTerminationHandler.enableRebalanceMonitoring": (True, "RebalanceMonitoring=True")},
    ),
    **table(
        {"metricsServer.enabled": True, "certManager.enabled": True},
        {
            "metricsServer.image": ("example.com/metrics:1", "repository=example.com/metrics"),
            "metricsServer.insecure": (False, "finding/field-without-effect"),
            "certManager.managed": (False, "no addons.name=cert-manager"),
            "certManager.defaultIssuer": ("own", "ingressShim.defaultIssuerName=own"),
            "certManager.nameservers": (["10.0.0.2"], "podDnsConfig.nameservers=10.0.0.2"),
            "certManager.hostedZoneIDs": (
                ["Z012345"],
                "RolePolicy/cert-manager hostedzone/Z012345",
            ),
            "certManager.featureGates": ({"Fast": True}, "values.featureGates=Fast=true"),
            "podIdentityWebhook.enabled": (True, "addons.name=pod-identity-webhook"),
        },
    ),
    **table(
        {"certManager.enabled": True, "podIdentityWebhook.enabled": True},
        {"podIdentityWebhook.replicas": (7, "ClusterSettings/ objects.spec.replicas=7")},
    ),
    **table(
        {"clusterAutoscaler.enabled": True, "serviceAccountIssuerDiscovery": ISSUER},
        {"iam.useServiceAccountExternalPermissions": (True, "Role/cluster-autoscaler.kube-system")},
    ),
    **table(
        {"networking": {"flannel": {}}},
        {"networking.flannel.backend": ("udp", "finding/field-without-effect")},
    ),
    **table(
        {f"{CACHE}.enabled": True},
        {
            f"{CACHE}.localIP": ("169.254.25.10", "node/nodes kubelet.clusterDNS=169.254.25.10"),
            f"{CACHE}.forwardToKubeDNS": (True, "no Corefile= forward /etc/resolv.conf"),
            f"{CACHE}.additionalConfig": ("corp:53 {}", "Corefile=cluster.local corp:53"),
            f"{CACHE}.externalCoreFile": ("corp:53 {}", "Corefile=corp:53"),
            f"{CACHE}.image": ("example.com/cache:1", "containers.image=example.com/cache:1"),
            f"{CACHE}.cpuRequest": ("321m", "ClusterSettings/ requests.cpu=321m"),
            f"{CACHE}.memoryRequest": ("765Mi", "ClusterSettings/ requests.memory=765Mi"),
            f"{CACHE}.podAnnotations": ({"team": "dns"}, "template.metadata.annotations.team=dns"),
        },
    ),
    **table(
        {"networking": {}},  # which means kubenet
        {
            "networking.canal": ({}, "ClusterSettings/ ipPools.encapsulation=VXLAN"),
            "networking.cni": ({}, "node/nodes bridge_network=False"),
            "networking.kuberouter": ({}, "Rules/masters ingress=protocol 4 from nodes"),
        },
    ),
    # kubenet is the default, so only taking it from in front of another provider changes anything.
    **table(
        {"networking": {"kubenet": {}, "kuberouter": {}}},
        {"networking.kubenet": (None, "node/nodes bridge_network=False")},
    ),
    **table(
        {"networking": {"calico": {}}},
        {"networking.calico.encapsulationMode": ("vxlan", "ipPools.encapsulation=VXLAN")},
    ),
    **table(
        {"networking": {"amazonvpc": {"env": [{"name": "WARM_IP_TARGET", "value": "2"}]}}},
        {
            "networking.amazonvpc.env[].name": ("WARM_ENI_TARGET", "env.WARM_ENI_TARGET=2"),
            "networking.amazonvpc.env[].value": ("7", "env.WARM_IP_TARGET=7"),
        },
    ),
}

# Of the Cluster and of an InstanceGroup alike.
INSTANCES = table(
    {},
    {
        "cloudLabels": ({"team": "web"}, f"{TEMPLATE} instance_tags.team=web"),
        "warmPool.minSize": (1, f"{ASG} warm_pool= 1"),
        "warmPool.maxSize": (7, f"{ASG} warm_pool= 7"),
    },
)

CLUSTER = {
    **(SOFTWARE | INSTANCES | NETWORK | LOAD_BALANCERS | ETCD),
    **(PERMISSIONS | CONTROL_PLANE | ADD_ONS),
    **table(
        {},
        {
            "configBase": ("s3://other/demo", "node/nodes location.bucket=other"),
            "sshKeyName": ("ops", f"{TEMPLATE} key_pair=ops"),
        },
    ),
    # Sheerplan builds only one of these fields' values, so another changes only the findings.
    **table({"cloudProvider": "gce"}, {"cloudProvider": ("aws", "no finding/cloud-not-supported")}),
    **table({}, {f"{NLB}.class": ("Classic", "finding/classic-balancer")}),
}

VOLUME = {"device": "/dev/xvdd", "size": 50}
INSTANCE_GROUP = {
    **(SOFTWARE | INSTANCES),
    **table(
        {},
        {
            "role": ("Bastion", f"{ASG} tags.k8s.io/role/bastion=1"),
            "machineType": ("m7i.large", f"{TEMPLATE} machine_type=m7i.large"),
            "image": ("ami-0a1b2c3d", f"{TEMPLATE} image=ami-0a1b2c3d"),
            "minSize": (0, f"{ASG} min_size=0"),
            "maxSize": (7, f"{ASG} max_size=7"),
            "associatePublicIp": (False, f"{TEMPLATE} public_ip=False"),
            "additionalSecurityGroups": (["sg-0a"], f"{TEMPLATE} security_groups=sg-0a"),
            "securityGroupOverride": ("sg-0a", f"{TEMPLATE} security_groups=sg-0a"),
            "iam.profile": (f"{IAM}:instance-profile/ops", f"{TEMPLATE} profile=ops"),
            "rootVolumeSize": (77, f"{TEMPLATE} disks=/dev/sda1 77"),
            "rootVolumeType": ("gp2", f"{TEMPLATE} disks=/dev/sda1 gp2"),
            "rootVolumeIops": (4321, f"{TEMPLATE} disks=/dev/sda1 4321 IOPS"),
            "rootVolumeThroughput": (234, f"{TEMPLATE} disks=/dev/sda1 234 MiB/s"),
            "rootVolumeEncryption": (False, f"{TEMPLATE} disks=/dev/sda1 not encrypted"),
            "rootVolumeEncryptionKey": (KMS_KEY, f"{TEMPLATE} disks=/dev/sda1 {KMS_KEY}"),
            "rootVolumeDeleteOnTermination": (False, f"{TEMPLATE} disks=/dev/sda1 kept"),
            "rootVolumeOptimization": (True, f"{TEMPLATE} ebs_optimized=True"),
            "instanceMetadata.httpTokens": ("optional", f"{TEMPLATE} metadata_tokens=optional"),
            "instanceMetadata.httpPutResponseHopLimit": (3, f"{TEMPLATE} metadata_hops=3"),
            "detailedInstanceMonitoring": (True, f"{TEMPLATE} monitoring=True"),
            "cpuCredits": ("unlimited", f"{TEMPLATE} cpu_credits=unlimited"),
            "tenancy": ("dedicated", f"{TEMPLATE} tenancy=dedicated"),
            "maxPrice": ("0.05", f"{TEMPLATE} max_price=0.05"),
            "capacityRebalance": (True, f"{ASG} capacity_rebalance=True"),
            "suspendProcesses": (["AZRebalance"], f"{ASG} suspended=AZRebalance"),
            "instanceProtection": (True, f"{ASG} protected=True"),
            "maxInstanceLifetime": ("48h", f"{ASG} max_lifetime=172800"),
            "externalLoadBalancers[].loadBalancerName": ("web", f"{ASG} classic_balancers=web"),
            "externalLoadBalancers[].targetGroupArn": (
                TARGET_GROUP,
                f"{ASG} groups={TARGET_GROUP}",
            ),
            "compressUserData": (True, f"{TEMPLATE} compressed=True"),
            "nodeLabels": ({"team": "web"}, "node/nodes node-labels=team=web"),
            "taints": (["gpu:NoExecute"], "node/nodes taints.key=gpu"),
        },
    ),
    **table(
        {"Cluster.subnets": [SPARE_SUBNET, *PUBLIC], "Cluster.clusterAutoscaler.enabled": True},
        {
            "subnets": (["b"], f"{ASG} subnets=b."),
            "autoscale": (False, f"no {ASG} tags.k8s.io/cluster-autoscaler/enabled"),
        },
    ),
    **table(
        {"Cluster.clusterAutoscaler": {"enabled": True, "expander": "priority"}},
        {"autoscalePriority": (7, "ClusterSettings/ expanderPriorities.7=^nodes")},
    ),
    **table(
        {"maxPrice": "0.05"},
        {"instanceInterruptionBehavior": ("stop", f"{TEMPLATE} interruption=stop")},
    ),
    **table(
        {"volumes": [VOLUME], "volumeMounts": [{"device": "/dev/xvdd", "path": "/data"}]},
        {
            "volumes[].device": ("/dev/xvde", f"{TEMPLATE} disks=/dev/xvde"),
            "volumes[].size": (77, f"{TEMPLATE} disks=/dev/xvdd 77"),
            "volumes[].type": ("gp2", f"{TEMPLATE} disks=/dev/xvdd gp2"),
            "volumes[].iops": (4321, f"{TEMPLATE} disks=/dev/xvdd 4321 IOPS"),
            "volumes[].throughput": (234, f"{TEMPLATE} disks=/dev/xvdd 234 MiB/s"),
            "volumes[].encrypted": (False, f"{TEMPLATE} disks=/dev/xvdd not encrypted"),
            "volumes[].key": (KMS_KEY, f"{TEMPLATE} disks=/dev/xvdd {KMS_KEY}"),
            "volumes[].deleteOnTermination": (False, f"{TEMPLATE} disks=/dev/xvdd kept"),
            "volumeMounts[].device": ("/dev/xvde", "node/nodes mounts.device=/dev/xvde"),
            "volumeMounts[].path": ("/srv", "node/nodes mounts.path=/srv"),
            "volumeMounts[].filesystem": ("xfs", "node/nodes mounts.filesystem=xfs"),
            "volumeMounts[].formatOptions": (["-m0"], "node/nodes mounts.format_options=-m0"),
            "volumeMounts[].mountOptions": (["noatime"], "node/nodes mounts.mount_options=noatime"),
        },
    ),
    **table(
        {f"{MIXED}.spotAllocationStrategy": "lowest-price"},
        {
            f"{MIXED}.instances": (["m7i.large"], f"{ASG} InstanceType=m7i.large"),
            f"{MIXED}.onDemandAllocationStrategy": ("lowest-price", f"{ASG} OnDemandAll =lowest"),
            f"{MIXED}.onDemandBase": (2, f"{ASG} OnDemandBaseCapacity=2"),
            f"{MIXED}.onDemandAboveBase": (30, f"{ASG} OnDemandPercentageAboveBaseCapacity=30"),
            f"{MIXED}.spotAllocationStrategy": ("capacity-optimized", f"{ASG} SpotAll =capacity-"),
            f"{MIXED}.spotInstancePools": (5, f"{ASG} SpotInstancePools=5"),
            f"{NEEDS}.cpu.min": ("4", f"{ASG} VCpuCount.Min=4"),
            f"{NEEDS}.cpu.max": ("8", f"{ASG} VCpuCount.Max=8"),
            f"{NEEDS}.memory.min": ("4Gi", f"{ASG} MemoryMiB.Min=4096"),
            f"{NEEDS}.memory.max": ("8Gi", f"{ASG} MemoryMiB.Max=8192"),
            f"{NEEDS}.excludedInstanceTypes": (["t2.*"], f"{ASG} ExcludedInstanceTypes=t2.*"),
        },
    ),
    **table(
        {"additionalUserData": [{"name": "a.sh", "type": "text/x-shellscript", "content": "date"}]},
        {
            "additionalUserData[].name": ("b.sh", 'user-data/nodes filename="b.sh"'),
            "additionalUserData[].type": ("text/cloud-boothook", "user-data/nodes cloud-boothook"),
            "additionalUserData[].content": ("uptime", "user-data/nodes uptime"),
        },
    ),
}

CASES = {
    "Cluster": CLUSTER,
    "InstanceGroup": INSTANCE_GROUP,
    "SSHCredential": table({}, {"publicKey": (f"ssh-ed25519 {OTHER_KEY}", "no KeyPair/ 0f:a2:0a")}),
}
