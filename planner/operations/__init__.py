"""Day two: kubeconfigs, health, rolling updates, upgrades, and etcd's backups and restores.

`check` imports this package too, so cryptography, urllib3 and ssl load only where they are used.
"""

READS = (
    "autoscaling:DescribeAutoScalingGroups autoscaling:DescribeWarmPool ec2:DescribeInstances "
    "ec2:DescribeLaunchTemplateVersions elasticloadbalancing:DescribeLoadBalancers "
    "autoscaling:DescribeScalingActivities s3:GetObject s3:ListBucket"
)
WRITES = (
    "autoscaling:DetachInstances autoscaling:TerminateInstanceInAutoScalingGroup ec2:CreateTags "
    "ec2:RunInstances ec2:TerminateInstances iam:PassRole s3:DeleteObject s3:PutObject"
)
