"""docs/tutorial.md, followed command by command with real PyTorch and no GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, finding, warnings

pytestmark = pytest.mark.servers
PAGE = (ROOT / "docs/tutorial.md").read_text()


def follow_the_page(machine):
    """Each command's output. They run in one shell, as a reader's do."""
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)).splitlines()
    script = "".join(f'{command} >"$OUTPUTS/{number}.out" 2>&1\n' for number, command in enumerate(commands))
    environment = {
        "PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
        "OUTPUTS": str(machine.folder),
    }
    status = machine.start("bash", "-ec", script, environment=environment, stderr=subprocess.STDOUT).wait()
    outputs = [path.read_text() for path in sorted(machine.folder.glob("*.out"), key=lambda path: int(path.stem))]
    print(*outputs, sep="\n")
    assert status == 0, commands[len(outputs) - 1]
    return dict(zip(commands, outputs))


def test_the_tutorial_gives_what_it_promises(machine):
    outputs = follow_the_page(machine)
    folder = machine.folder / "gpuwhy-examples/tutorial"
    before, after = (machine.json("explain", folder / f"{name}.gpuwhy") for name in ("before", "after"))

    starved = finding(before, "input-starved")
    assert (warnings(before), starved["cause"]) == (["input-starved"], "no-workers")
    line = starved["where"][0]
    assert line["function"] == "__getitem__" and "time.sleep" in line["source"]
    assert f"train.py:{line['line']} " in PAGE
    assert starved["facts"]["advised_num_workers"] >= 2

    assert (after["verdict"], warnings(after)) == ("healthy", [])
    comparison = machine.json("compare", folder / "before.gpuwhy", folder / "after.gpuwhy")
    assert comparison["outcome"] == "better"
    assert [gone["id"] for gone in comparison["findings_gone"]] == ["input-starved"]

    verdicts = [output for command, output in outputs.items() if re.match("gpuwhy (run|explain|compare) ", command)]
    assert len(verdicts) >= 3 and all("SIMULATED" in output for output in verdicts)
    reports = [(folder / name).read_text() for name in set(re.findall(r"\w+\.html", PAGE))]
    assert reports and all('"simulated":true' in report for report in reports)
