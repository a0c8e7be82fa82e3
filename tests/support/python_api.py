"""Runs a script that imports the package in python/, with the built binary on PATH."""

import json
import os
import subprocess
import sys

from harness import BUILD, ROOT


def use_checkout(machine):
    (machine.folder / "tmp").mkdir()
    machine.environment |= {
        "PYTHONPATH": str(ROOT / "python"),
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "TMPDIR": str(machine.folder / "tmp"),
    }


def follow_the_job(machine):
    """A stand-in GPU that is busy when the file `activity` says, for the process in `job.pid`."""
    machine.write("activity", "")
    machine.driver({"load": {"activity_file": "activity"}, "processes": [{"pid_file": "job.pid"}]})


def finish(machine, *command, status=0):
    """Its stdout and stderr."""
    process = machine.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    output, errors = process.communicate()
    assert process.returncode == status, output + errors
    return output, errors


def evaluate(machine, script, python=sys.executable):
    """The value that the script leaves in `result`, and its stderr. Any warning of Python's is an error."""
    path = machine.write("job.py", f"import gpuwhy, json, os, time\n{script}\nprint(json.dumps(result))\n")
    output, errors = finish(machine, python, "-W", "error", path)
    return json.loads(output), errors
