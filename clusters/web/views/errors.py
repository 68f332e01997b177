from django.http import HttpRequest, HttpResponse
from django.views import defaults

from clusters.server import StartError, checks
from clusters.web.limits import refuse


def server_error(request: HttpRequest) -> HttpResponse:
    """Asks the database itself, since the same exceptions also come from a faulty query."""
    try:
        checks.database()
    except StartError:
        text = "Sheerplan can't reach its database. Running applies wait for it. Try again shortly."
        response = refuse(request, 503, text)
        response["Retry-After"] = "30"
        return response
    if request.path_info.startswith("/api/"):
        return refuse(request, 500, "The request failed. The cause is in the server's log.")
    return defaults.server_error(request)
