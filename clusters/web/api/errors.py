"""What Django would answer in HTML or plain text, before any operation is reached."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import Resolver404, resolve, reverse
from django.utils.deprecation import MiddlewareMixin


class UnknownOperations(MiddlewareMixin):
    """Comes before the CSRF check, which would blame a POST to a page of the API on its form."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not _is_api(request):
            return None
        try:
            name = resolve(request.path_info).url_name
        except Resolver404:
            name = None
        if name in (None, "api-root"):
            fix = f"{reverse('api:openapi-view')} lists the paths. None ends in a slash."
            return JsonResponse({"detail": "Not Found", "fix": fix}, status=404)
        if name in ("openapi-view", "openapi-json") and request.method not in ("GET", "HEAD"):
            return _not_allowed("GET, HEAD")
        return None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if response.status_code == 405 and _is_api(request):
            return _not_allowed(response["Allow"])
        return response


def _is_api(request: HttpRequest) -> bool:
    return f"{request.path_info}/".startswith("/api/")


def _not_allowed(methods: str) -> HttpResponse:
    problem = {"detail": "Method Not Allowed", "fix": f"This path takes {methods}."}
    return JsonResponse(problem, status=405, headers={"Allow": methods})
