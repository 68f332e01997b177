"""The django-allauth adapters for signing in, by password and by OpenID Connect."""
