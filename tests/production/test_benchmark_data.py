"""The benchmarks copy rows into the tables, which a new column can break unnoticed."""

import subprocess
import sys

from tests.production.installation import ROOT

LOAD = """
import tests.conftest
from tests.bench import dashboard
from tests.production.servers import Postgres, Redis

with Postgres() as postgres, Redis() as redis:
    dashboard.install(postgres.url, redis.url)
    from clusters.models import Plan
    from tests.bench import fleet

    fleet.load(fleet.sample(), size=20)
    print(Plan.objects.filter(ticket="", git__isnull=True).count())
"""


def test_the_benchmarks_fleet_fits_the_tables():
    done = subprocess.run([sys.executable, "-c", LOAD], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["400"], done.stderr
