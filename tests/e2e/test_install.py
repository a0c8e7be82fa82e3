"""`cmake --install`, and the man page and completions that it puts in place."""

import re
import subprocess

import pytest
from harness import BUILD


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, capture_output=True)
    return folder


def output_of(machine, *command):
    process = machine.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    text, errors = process.communicate(timeout=100)
    assert (process.returncode, errors) == (0, "")
    return text


def test_the_installed_program_runs_and_has_its_docs(machine, prefix):
    assert "Starved for input" in output_of(machine, prefix / "bin/gpuwhy", "explain", "demo:input-starved")
    assert (prefix / "share/doc/gpuwhy/docs/reference/findings.md").exists()


def test_the_man_page_has_every_command_and_option(machine, prefix):
    machine.environment["MANWIDTH"] = "200"
    page = output_of(machine, "man", "--warnings", "--local-file", prefix / "share/man/man1/gpuwhy.1")
    commands = re.findall(r"^  ([a-z]+)  ", machine.text("--help"), re.M)
    assert {"explain", "serve", "manual"} <= set(commands)
    for command in commands:
        options = re.findall(r"^  (?:-\w, ?)?(--[\w-]+)", machine.text(command, "--help"), re.M)
        assert f"gpuwhy {command}" in page and [option for option in options if option not in page] == []


def bash(machine, prefix, line):
    script = 'source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; _gpuwhy; printf "%s\\n" "${COMPREPLY[@]}"'
    return output_of(machine, "bash", "-c", script, "bash", prefix / "share/bash-completion/completions/gpuwhy", line)


def fish(machine, prefix, line):
    script = "source $argv[1]; complete --do-complete $argv[2]"
    completions = prefix / "share/fish/vendor_completions.d/gpuwhy.fish"
    return output_of(machine, "fish", "--no-config", "-c", script, completions, line)


ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; gpuwhy() { echo GOT\${:-} \$@ END\${:-} }"
zpty -w shell "$2"$'\t'
zpty -r shell answer '*GOT *END*'
echo ${answer##*GOT }
"""


def zsh(machine, prefix, line):
    """It completes only at a prompt, so the line is typed into one, completed and run."""
    return output_of(machine, "zsh", "-f", "-c", ZSH, "zsh", prefix / "share/zsh/site-functions", line)


@pytest.mark.parametrize("shell", [bash, zsh, fish])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("gpuwhy expl", "explain"),
        ("gpuwhy explain --fail", "--fail-on"),
        ("gpuwhy explain --fail-on cri", "critical"),
        ("gpuwhy report demo:input-s", "input-starved"),
        ("gpuwhy help comp", "compare"),
    ],
)
def test_completions(machine, prefix, shell, line, word):
    machine.environment |= {"HOME": str(machine.folder), "PATH": f"{prefix}/bin:{machine.environment['PATH']}"}
    assert word in shell(machine, prefix, line)
