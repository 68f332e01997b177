import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from clusters.project.secret import require_strong_key

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clusters.project.settings")
application = get_wsgi_application()
require_strong_key()
import_module(settings.ROOT_URLCONF)  # now, and not during someone's request
gc.freeze()  # or some requests would wait for a walk through all that was just loaded
