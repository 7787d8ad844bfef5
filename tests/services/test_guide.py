"""The guide for teams, run by a shell against real servers. compose_check.py covers its Docker commands."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.helpers.docs import blocks, save
from tests.helpers.environment import EQUIPROG

GUIDE = "docs/guides/team.md"


def test_the_guide_leads_to_a_report_and_leaves_no_patient_data(real_data, stack, tmp_path):
    shutil.copy(real_data / "support2/support2.csv", tmp_path)
    for block in blocks(GUIDE, "yaml"):
        save(block, tmp_path)
    script = "".join(block.content for block in blocks(GUIDE, "sh") if not block.content.startswith("docker"))
    environment = stack.environment | {"PATH": f"{Path(EQUIPROG).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # Five folds, each with three unit counts.
    assert "train      15 of 15" in done.stdout
    assert (tmp_path / "results/report.html").exists()
    assert "its patient data are deleted" in done.stdout
    assert stack.ledger.studies() == []
