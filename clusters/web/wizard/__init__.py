"""What the wizard works out from a draft. The manifest's text is the truth."""
