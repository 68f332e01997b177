"""AWS accounts, users and their credentials: single sign-on, API tokens and kubeconfigs."""
