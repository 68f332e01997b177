"""A change from its request to its result: revisions, plans, approvals and runs."""
