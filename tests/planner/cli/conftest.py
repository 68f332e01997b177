import json

import pytest

from planner.cli import main


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("KOPS_STATE_STORE", "KOPS_CLUSTER_NAME", "NO_COLOR", "TERM"):
        monkeypatch.delenv(name, raising=False)


class Run:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def errors(self):
        return [finding for finding in self.json["findings"] if finding["severity"] == "error"]


@pytest.fixture
def sheerplan(capsys):
    def run(*argv):
        try:
            status = main(argv)
        except SystemExit as refusal:
            status = refusal.code
        return Run(status, *capsys.readouterr())

    return run
