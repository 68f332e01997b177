"""kops' component fields that become one flag, configuration key or chart value each.

An entry is FIELD[=TARGET][:FORM][@MINOR]. Without a target, a flag is the field's name with
hyphens, and a key the name itself. The form is how the value is read, or its choices.
The minor is the first Kubernetes version that has the target.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    target: str
    form: str = ""
    since: int = 0


def _table(entries: str, flags: bool = False) -> dict[str, Option]:
    table = {}
    for entry in entries.split():
        rest, _, since = entry.partition("@")
        rest, _, form = rest.partition(":")
        name, _, target = rest.partition("=")
        hyphenated = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name).lower()
        table[name] = Option(target or (hyphenated if flags else name), form, int(since or 0))
    return table


_TLS = "tlsCipherSuites tlsMinVersion:VersionTLS10|VersionTLS11|VersionTLS12|VersionTLS13"
_SERVER = """
    enableContentionProfiling=contention-profiling enableProfiling=profiling featureGates:switches
    logFormat=logging-format:text|json logLevel=v
"""

API_SERVER = _table(
    f"""{_SERVER} {_TLS}
    admissionControlConfigFile:file allowPrivileged apiAudiences auditLogFormat:json|legacy
    auditLogMaxAge=audit-log-maxage auditLogMaxBackups=audit-log-maxbackup
    auditLogMaxSize=audit-log-maxsize auditLogPath:log auditPolicyFile:file
    auditWebhookBatchBufferSize auditWebhookBatchMaxSize auditWebhookBatchMaxWait:duration
    auditWebhookBatchThrottleBurst auditWebhookBatchThrottleEnable
    auditWebhookBatchThrottleQps:number auditWebhookConfigFile:file
    auditWebhookInitialBackoff:duration auditWebhookMode:batch|blocking|blocking-strict
    authenticationConfigFile=authentication-config:file
    authenticationTokenWebhookCacheTtl:duration authenticationTokenWebhookConfigFile:file
    authorizationWebhookCacheAuthorizedTtl:duration
    authorizationWebhookCacheUnauthorizedTtl:duration authorizationWebhookConfigFile:file
    compactionInterval=etcd-compaction-interval:duration corsAllowedOrigins
    defaultNotReadyTolerationSeconds defaultUnreachableTolerationSeconds deleteCollectionWorkers
    enableAggregatorRouting encryptionProviderConfig:file eventTTL:duration
    experimentalEncryptionProviderConfig=encryption-provider-config:file goawayChance:number
    http2MaxStreamsPerConnection kubeletPreferredAddressTypes maxMutatingRequestsInflight
    maxRequestsInflight minRequestTimeout requestTimeout:duration runtimeConfig:switches
    serviceAccountIssuer serviceAccountJWKSURI=service-account-jwks-uri
    storageInitializationTimeout:duration strictTransportSecurityDirectives tokenAuthFile:file
    watchCache watchCacheSizes
    """,
    flags=True,
)

CONTROLLER_MANAGER = _table(
    f"""{_SERVER} {_TLS}
    ClusterSigningDuration:duration attachDetachReconcileSyncPeriod:duration
    authorizationAlwaysAllowPaths concurrentDeploymentSyncs concurrentEndpointSyncs
    concurrentHorizontalPodAustoscalerSyncs=concurrent-horizontal-pod-autoscaler-syncs
    concurrentJobSyncs concurrentNamespaceSyncs concurrentRcSyncs concurrentReplicasetSyncs
    concurrentResourceQuotaSyncs concurrentServiceSyncs concurrentServiceaccountTokenSyncs
    controllers disableAttachDetachReconcileSync
    endpointSliceUpdatesBatchPeriod=endpointslice-updates-batch-period:duration
    endpointUpdatesBatchPeriod:duration
    experimentalClusterSigningDuration=cluster-signing-duration:duration
    horizontalPodAutoscalerCpuInitializationPeriod:duration
    horizontalPodAutoscalerDownscaleStabilization:duration
    horizontalPodAutoscalerInitialReadinessDelay:duration
    horizontalPodAutoscalerSyncPeriod:duration horizontalPodAutoscalerTolerance:number
    kubeAPIBurst kubeAPIQPS=kube-api-qps:number minResyncPeriod:duration nodeCIDRMaskSize
    nodeMonitorGracePeriod:duration nodeMonitorPeriod:duration terminatedPodGCThreshold
    useServiceAccountCredentials
    """,
    flags=True,
)

SCHEDULER = _table(
    f"""{_SERVER}
    authorizationAlwaysAllowPaths burst=kube-api-burst kubeAPIBurst kubeAPIQPS=kube-api-qps:number
    qps=kube-api-qps:number
    """,
    flags=True,
)

LEADER_ELECTION = _table(
    """
    leaderElect leaderElectLeaseDuration:duration leaderElectRetryPeriod:duration
    leaderElectRenewDeadlineDuration=leader-elect-renew-deadline:duration
    """,
    flags=True,
)

CLOUD_CONTROLLER = _table(
    "concurrentNodeSyncs logLevel=v nodeStatusUpdateFrequency:duration", flags=True
)

KUBELET = _table(
    f"""{_TLS}
    allowedUnsafeSysctls anonymousAuth=authentication.anonymous.enabled
    authenticationTokenWebhook=authentication.webhook.enabled
    authenticationTokenWebhookCacheTtl=authentication.webhook.cacheTTL:duration
    authorizationMode=authorization.mode:AlwaysAllow|Webhook cgroupDriver:systemd|cgroupfs
    cgroupRoot clusterDNS:list clusterDomain containerLogMaxFiles containerLogMaxSize:quantity
    cpuCFSQuota cpuCFSQuotaPeriod:duration cpuManagerPolicy:none|static
    crashLoopBackOffMaxContainerRestartPeriod=crashLoopBackOff.maxContainerRestartPeriod:duration@35
    enableDebuggingHandlers enforceNodeAllocatable:list eventBurst eventQPS=eventRecordQPS
    eventRecordQPS evictionHard:thresholds evictionMaxPodGracePeriod evictionMinimumReclaim:pairs
    evictionPressureTransitionPeriod:duration evictionSoft:thresholds evictionSoftGracePeriod:pairs
    failSwapOn featureGates:switches hairpinMode:promiscuous-bridge|hairpin-veth|none
    imageGCHighThresholdPercent imageGCLowThresholdPercent imageMaximumGCAge:duration
    imageMinimumGCAge:duration kernelMemcgNotification kubeAPIQPS kubeReserved kubeReservedCgroup
    kubeletCgroups logFormat=logging.format:text|json logLevel=logging.verbosity
    maxParallelImagePulls maxPods memorySwapBehavior=memorySwap.swapBehavior:NoSwap|LimitedSwap
    nodeLeaseDurationSeconds nodeStatusUpdateFrequency:duration podPidsLimit protectKernelDefaults
    readOnlyPort registryBurst registryPullQPS resolvConf runtimeRequestTimeout:duration
    seccompDefault serializeImagePulls shutdownGracePeriod:duration
    shutdownGracePeriodCriticalPods:duration streamingConnectionIdleTimeout:duration systemCgroups
    systemReserved systemReservedCgroup
    topologyManagerPolicy:none|best-effort|restricted|single-numa-node
    volumePluginDirectory=volumePluginDir volumeStatsAggPeriod:duration
    """
)

KUBE_PROXY = _table(
    """
    bindAddress clusterCIDR conntrackMaxPerCore=conntrack.maxPerCore conntrackMin=conntrack.min
    featureGates:switches ipvsExcludeCidrs=ipvs.excludeCIDRs
    ipvsMinSyncPeriod=ipvs.minSyncPeriod:duration ipvsScheduler=ipvs.scheduler
    ipvsSyncPeriod=ipvs.syncPeriod:duration logLevel=logging.verbosity metricsBindAddress
    proxyMode=mode:iptables|ipvs|nftables
    """
)

CILIUM = _table(
    """
    agentPrometheusPort=prometheus.port bpfLBSockHostNSOnly=socketLB.hostNamespaceOnly
    cniExclusive=cni.exclusive cpuRequest=resources.requests.cpu:quantity debug=debug.enabled
    enableBPFMasquerade=bpf.masquerade enableEncryption=encryption.enabled
    enableHostFirewall=hostFirewall.enabled enableL7Proxy=l7Proxy
    enableNodePort=kubeProxyReplacement enablePolicy=policyEnforcementMode:default|always|never
    enablePrometheusMetrics=prometheus.enabled encryptionType=encryption.type:ipsec|wireguard
    memoryRequest=resources.requests.memory:quantity nodeEncryption=encryption.nodeEncryption
    preallocateBPFMaps=bpf.preallocateMaps
    """
)

CALICO = _table(
    """
    logSeverityScreen=felix.logSeverityScreen mtu=installation.calicoNetwork.mtu
    prometheusMetricsEnabled=felix.prometheusMetricsEnabled
    prometheusMetricsPort=felix.prometheusMetricsPort wireguardEnabled=felix.wireguardEnabled
    """
)

AUTOSCALER = _table(
    """
    awsUseStaticInstanceList balanceSimilarNodeGroups cordonNodeBeforeTerminating
    emitPerNodegroupMetrics ignoreDaemonSetsUtilization=ignore-daemonsets-utilization
    maxNodeProvisionTime:duration newPodScaleUpDelay:duration scaleDownDelayAfterAdd:duration
    scaleDownUnneededTime:duration scaleDownUnreadyTime:duration
    scaleDownUtilizationThreshold:number skipNodesWithCustomControllerPods
    skipNodesWithLocalStorage skipNodesWithSystemPods
    """,
    flags=True,
)

_REQUESTS = """
    cpuRequest=resources.requests.cpu:quantity memoryRequest=resources.requests.memory:quantity
    memoryLimit=resources.limits.memory:quantity
"""

TERMINATION_HANDLER = _table(
    f"""{_REQUESTS}
    deleteSQSMsgIfNodeNotFound=deleteSqsMsgIfNodeNotFound enableOutOfServiceTaint
    excludeFromLoadBalancers podTerminationGracePeriod prometheusEnable=enablePrometheusServer
    taintNode webhookTemplate webhookURL
    """
)

LOAD_BALANCER_CONTROLLER = _table(
    f"""{_REQUESTS} cpuLimit=resources.limits.cpu:quantity
    enableShield enableWAF=enableWaf enableWAFv2=enableWafv2
    """
)
