"""docs/reference/configuration.md, and the manual's TOML, against what the program reads."""

import re

import pytest
from harness import ROOT
from manual import markdown

PAGE = (ROOT / "docs/reference/configuration.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S))
TABLES = {heading.strip("`[]"): heading for heading in SECTIONS if heading.startswith("`[")}
EXAMPLES = {page: markdown.blocks(page.read_text(), "toml") for page in markdown.pages()}


def keys_under(heading):
    return set(re.findall(r"^\| `(\w+)` \|", SECTIONS[heading], re.M))


def keys_read(machine, header):
    """The program lists a table's keys when it meets one that it does not know."""
    config = machine.write("odd.toml", f"{header}\nno_such_key = 1\n")
    error = machine.run("serve", "--check", "--config", config, status=None).stderr
    return set(re.findall(r"\w+", error.rpartition("there are ")[2])) - {"and"}


def test_the_page_has_every_table_and_top_level_key(machine):
    assert keys_read(machine, "") == keys_under("Top-level keys") | TABLES.keys()


@pytest.mark.parametrize("table", TABLES)
def test_the_page_has_every_key_and_no_other(machine, table):
    assert keys_read(machine, TABLES[table].strip("`")) == keys_under(TABLES[table])


def test_the_page_has_every_environment_variable():
    read = (
        r'(?:environment_variable(?:_if_set)?|Variable(?: \w+)?|number_in|xdg_folder)\("([A-Z_]+)"|"(GPUWHY_[A-Z_]+)"'
    )
    sources = [path for pattern in ("src/**/*.cpp", "src/**/*.h", "python/gpuwhy/*.py") for path in ROOT.glob(pattern)]
    names = {called or own for path in sources for called, own in re.findall(read, path.read_text())}
    assert {"NO_COLOR", "GPUWHY_NO_STACKS", "XDG_STATE_HOME", "OTEL_SERVICE_NAME"} <= names
    assert names - set(re.findall(r"`(\w+)`", SECTIONS["Environment variables"])) == set()


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples], ids=lambda page: page.name)
def test_the_configurations_shown_are_good(machine, page):
    secrets = {"token": "sesame", "url": "https://hooks.example.com/1", "credentials": "user:sesame"}
    for lines in EXAMPLES[page]:
        text = "\n".join(lines)
        for kind, secret in secrets.items():
            text = re.sub(rf"{kind}_file = .*", f'{kind}_file = "{machine.write(kind, secret)}"', text)
        machine.run("serve", "--check", "--config", machine.write("shown.toml", text))
