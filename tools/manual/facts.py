"""Makes docs/reference/facts.md from the catalogue of facts."""

from __future__ import annotations

import re

from manual import ROOT

CATALOGUE = ROOT / "src/model/facts.def"
INTRODUCTION = """# Facts

<!-- Made by tools/refresh_docs.py from src/model/facts.def. -->

Every [finding](findings.md) has `facts`: the figures behind its sentences, for scripts to read. They are in
[JSON output](json.md), in [alerts](../operators/alerts.md) and in history. The [glossary](glossary.md) explains the
terms. This command prints the `num_workers` to try:

```sh
gpuwhy explain demo:input-starved --json | jq '.findings[0].facts.advised_num_workers'
```

- A value is a number, a text, or a list of either. A fact that was not measured, or does not apply, is left out.
- A name ends in its base unit. A `_ratio` is a share, where 1 is 100%. A `_time` is in seconds, on the same timeline as
  the finding's `start`. A name that begins with `is_` or `has_` is 1 for yes and 0 for no.
- If a finding names several GPUs, its facts are those of the GPU that lost the most.
- A fact marked *private* may quote a command line or a user's name. [`serve`](../operators/serve.md) withholds it
  from anyone who may not see those.
- Old [history](../operators/history.md) keeps only summaries. A finding from a summary has `found_seconds`, and its
  other facts describe its worst period of about ten minutes.
- `facts` is empty in an alert on a metric's threshold.
- Early releases stored no facts. Their summaries give only the facts under "History, fleets and privacy", and their
  alerts give none."""


def reference() -> str:
    lines = [INTRODUCTION]
    for line in (
        CATALOGUE.read_text().partition("// clang-format off")[2].partition("// clang-format on")[0].splitlines()
    ):
        if line.startswith("// "):
            lines += ["", f"## {line[3:]}", "", "| Fact | Meaning |", "|---|---|"]
        elif row := re.fullmatch(r'(PRIVATE_)?FACT\(\w+, "(\w+)", "(.*)"\)', line):
            lines.append(f"| `{row[2]}` | {row[3]}{' (*private*)' if row[1] else ''} |")
    return "\n".join(lines) + "\n"
