import json
import subprocess
import sys

import traitveil


def test_help_loads_no_numeric_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "traitveil", "--help"], capture_output=True, text=True
    )
    assert "protect" in run.stdout
    assert "numpy" not in run.stderr


def test_every_public_name_resolves():
    assert all(callable(getattr(traitveil, name)) for name in traitveil.__all__)


def test_the_demo_audits_protects_and_names_its_report(cli, tmp_path):
    run = cli("demo", "--out", tmp_path)
    assert run.status == 0
    assert str(tmp_path / "report.html") in run.out
    assert json.loads((tmp_path / "audit" / "report.json").read_text())["verdict"] == "leaks"
    assert (tmp_path / "data" / "footprints.csv").is_file()
