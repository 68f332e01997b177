"""What the wizard derives from a draft. The manifest's text is the truth."""
