"""The audit log: appending, searching and verifying, and the notifications of its events."""
