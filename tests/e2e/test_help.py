"""`gpuwhy help`, each command's --help, and what a typing mistake gets."""

import re

import pytest


def commands(machine):
    return re.findall(r"^  (\w+)  ", machine.text("help").partition("Commands:")[2], re.M)


def options_in(text):
    labels = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", text, re.M)
    return [name for label in labels for name in label.split(", ")]


def test_help_is_a_command(machine):
    assert machine.text("help") == machine.text("--help") == machine.text("-h")
    for command in ("explain", "run", "smi", "help"):
        assert machine.text("help", command) == machine.text(command, "--help")


def test_every_help_has_examples_first_then_every_option_once_in_80_columns(machine):
    completions = dict(re.findall(r"^    (\w+)\)\n +flags='(.*?)'", machine.text("manual", "--format", "bash"), re.M))
    assert {"explain", "run", "mfu", "help"} <= set(completions) and list(completions) == commands(machine)
    assert max(map(len, machine.text("help").splitlines())) <= 80
    for command, flags in completions.items():
        text = machine.text(command, "--help")
        assert re.findall(r"^(\S.*):$", text, re.M)[:2] == ["Examples", "Common options"], command
        assert f"gpuwhy {command}" in text.partition("Examples:")[2].partition("Common options:")[0]
        assert sorted(options_in(text)) == sorted(flags.split()), command
        assert [line for line in text.splitlines() if len(line) > 80] == []
        for short, long in (("SM", "streaming multiprocessor"), ("MFU", "model FLOPs"), ("HFU", "hardware FLOPs")):
            assert not re.search(rf"\b{short}", text) or long in " ".join(text.split()), (command, short)


@pytest.mark.parametrize(
    ("command", "wanted"),
    [("explain", {"--for", "--gpu", "--pid", "--format", "--json"}), ("run", {"-o", "--report", "--kill-on-hang"})],
)
def test_the_common_options_fit_the_first_screen(machine, command, wanted):
    _, examples, common, *_ = machine.text("help", command).split("\n\n")
    first_screen = "\n".join(machine.text("help", command).splitlines()[:24])
    assert examples in first_screen and common in first_screen and wanted <= set(options_in(common))


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["explian"], "Did you mean 'explain'?"),
        (["stats"], "Did you mean 'status'?"),
        (["TOP"], "Did you mean 'top'?"),
        (["exp"], "Did you mean 'explain' or 'export'?"),
        (["version"], "Did you mean '--version'?"),
        (["help", "comapre"], "Did you mean 'compare'?"),
        (["explain", "--formt=json"], "Did you mean '--format'?"),
        (["explain", "-i", "0"], "use --gpu"),
        (["demo:hang"], "put 'explain' before it"),
    ],
)
def test_a_typing_mistake_gets_the_nearest_word(machine, arguments, hint):
    assert hint in machine.error(*arguments, status=2)


@pytest.mark.parametrize(
    "arguments",
    [["frobnicate"], [""], ["x" * 50000], ["\x1b[31m"], ["help", "run", "top"], ["explain", "--frobnicate"]],
    ids=range(6),
)
def test_a_word_like_no_other_gets_no_guess(machine, arguments):
    error = machine.error(*arguments, status=2)
    assert "help'" in error and "Did you mean" not in error and "\x1b" not in error


def test_the_options_page_gives_a_shared_option_once(machine):
    generated = machine.text("manual", "--format", "markdown")
    assert "| `--format text\\|markdown\\|json` |" in generated and generated.count("| `--bmc URL` |") == 1
