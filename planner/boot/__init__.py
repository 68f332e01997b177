"""What instances need to become a cluster: worked out from the manifest, with no call to AWS."""
