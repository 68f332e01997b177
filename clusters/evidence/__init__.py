"""The evidence of one plan, built from its hashed events and compared with its other rows."""
