from django.conf import settings
from django.http import HttpRequest

DEMO_USERS = {
    "engineer": "Design clusters and ask for changes",
    "approver": "Review plans and approve them",
    "auditor": "Find out who did what",
    "admin": "Connect accounts and grant roles",
}


def sandbox(request: HttpRequest) -> dict[str, object]:
    on = bool(settings.SANDBOX_URL)
    return {"sandbox": on, "demo_users": DEMO_USERS if on else {}}
