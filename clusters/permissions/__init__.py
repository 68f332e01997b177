"""Who may do which action, in what state of its subject, and the errors that refuse one."""
