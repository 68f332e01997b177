"""`sheerplan-node`, the service that makes an instance a Kubernetes node and keeps it one.

It runs on Ubuntu 24.04's Python and boto3, and imports nothing else of Sheerplan. The planner
imports only `settings`, `records`, `codec` and `packing`, none of which loads boto3.
"""
