import os
import subprocess
import sys

from tests.production.installation import ROOT

TESTS = [
    "changes",
    "test_audit.py",
    "test_audit_log.py",
    "test_audit_scope.py",
    "test_broken_audit_log.py",
    "test_evidence.py",
    "test_jobs.py",
    "test_drafts.py",
    "test_drift.py",
    "test_recovery.py",
    "test_api.py",
]


def test_the_workflow_audit_job_and_api_tests_pass_on_postgresql(postgres):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *(f"tests/clusters/{name}" for name in TESTS)],
        env=os.environ | {"TEST_DATABASE_URL": postgres.url},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
