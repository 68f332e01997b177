import os

from django.core.wsgi import get_wsgi_application

from clusters.project.secret import require_strong_key
from clusters.server.preload import preload

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clusters.project.settings")
application = get_wsgi_application()
require_strong_key()
preload()
