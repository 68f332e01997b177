"""Clusters that kops built: reviewing an edit, having kops apply it, and following that."""
