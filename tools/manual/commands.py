"""Finds gpuwhy's commands in a page's shell code, checks them, and runs those that need no GPU and no network.

No shell runs a page's text, and a command runs only if all that it reads is a demo or a file in the page's own folder.
"""

from __future__ import annotations

import fcntl
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
import tty
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from manual import PageError

PUNCTUATION = "();<>|&"
WRAPPERS = {"sudo", "srun", "uvx", "env", "time", "exec", "python", "python3", "-m"}
END_WITH_THEIR_SOURCE = {"explain", "status", "report", "export", "compare", "record", "usage", "smi", "query"}
WAIT_OR_CONNECT = re.compile(r"--(watch|follow|loop.*|bmc.*|dcgm-exporter|metrics-url|speed|config|sysroot)|-l|-lms")
COLUMNS = 100
DONE = (0, 3)  # the second is --fail-on's


def words_of(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=PUNCTUATION)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError as problem:
        raise PageError(f"{line}: {problem}") from None


@dataclass
class Command:
    """A command line, in the terms of the program's own options."""

    arguments: list[str]
    name: str
    flags: dict[str, str]  # with their values
    sources: list[str]


class Program:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        # The completions come from the parser's own declarations, and have a line for each option.
        script = subprocess.check_output([self.path, "manual", "--format", "fish"], text=True)
        self.demos = set(re.findall(r"demo:[\w-]+", script))
        # For each flag: None if it takes no value, and otherwise its choices, if it has any.
        self.options: dict[str, dict[str, list[str] | None]] = {
            name: {} for name in re.findall(r"__fish_use_subcommand -a (\w+)", script)
        }
        option = r"__gpuwhy_is (\w+)'((?: -[lso] \S+)+)( -r| -x -a '([^']*)')?"
        for name, flags, has_value, choices in re.findall(option, script):
            for kind, flag in re.findall(r" -(\w) (\S+)", flags):
                self.options[name][("--" if kind == "l" else "-") + flag] = choices.split() if has_value else None
        # nvidia-smi's own spellings, which are turned into these before the parser sees them.
        self.options["query"]["-lms"] = self.options["query"]["--loop-ms"]
        self.options["topo"] |= {"-mp": None, "-p2p": self.options["topo"]["--p2p"]}

    def options_page(self) -> str:
        return subprocess.check_output([self.path, "manual", "--format", "markdown"], text=True)

    def commands_in(self, lines: list[str]) -> list[tuple[Command, bool]]:
        """Each comes with whether it stands alone, and not behind sudo, ssh, a variable or the like."""
        found = []
        for line in "\n".join(lines).replace("\\\n", "").splitlines():
            if "gpuwhy" not in line:
                continue
            simple: list[str] = []
            for word in [*words_of(re.sub(r"\s2>", " >", line)), ";"]:
                if word.strip(PUNCTUATION):
                    simple.append(word)
                    continue
                if (start := self._start_in(simple)) is not None:
                    found.append((self.parse(simple[start + 1 :]), start == 0))
                # What follows a redirection is a file, and may be called anything.
                simple = [word] if word in ("<", ">", ">>") else []
        return found

    def _start_in(self, words: list[str]) -> int | None:
        for at, word in enumerate(words):
            is_first = all(before in WRAPPERS or re.match(r"\w+=", before) for before in words[:at])
            has_a_command = at + 1 < len(words) and words[at + 1] in self.options
            if Path(word).name == "gpuwhy" and "=" not in word and (is_first or has_a_command):
                return at
        return None

    def parse(self, arguments: list[str]) -> Command:
        def mistake(what: str) -> PageError:
            return PageError(f"gpuwhy {shlex.join(arguments)}: {what}")

        words = arguments[: arguments.index("--")] if "--" in arguments else list(arguments)
        if not words or words[0] in ("-h", "--help", "--version"):
            return Command(arguments, "help" if words else "top", {}, [])
        # nvidia-smi's flags need no command, and its subcommands may follow `smi`.
        name = "smi" if words[0].startswith("-") else words.pop(0)
        if name == "smi" and words and words[0] in self.options:
            name = words.pop(0)
        if name not in self.options:
            raise mistake(f"there is no command {name}")
        options = self.options[name] | (self.options["query"] if name == "smi" else {})
        command = Command(arguments, name, {}, [])
        while words:
            word = words.pop(0)
            if word == "-" or not word.startswith("-"):
                if word.startswith("demo:") and word not in self.demos and not word[5:].isupper():
                    raise mistake(f"there is no {word}")
                command.sources.append(word)
                continue
            flag, _, value = word.partition("=")
            if flag not in options:
                raise mistake(f"{name} has no option {flag}")
            choices = options[flag]
            if choices is not None and not value and words:
                value = words.pop(0)
            if choices and not set(value.split(",")) <= set(choices):
                raise mistake(f"{flag} takes one of {', '.join(choices)}")
            command.flags[flag] = value
        return command

    def can_run(self, command: Command, folder: Path) -> bool:
        if command.name == "help" or "--help" in command.flags:
            return True
        # Whatever it would write must stay in the folder, and a model's files are not there.
        values = [*command.flags.values(), *command.sources]
        if any(map(WAIT_OR_CONNECT.fullmatch, command.flags)) or any(re.search(r"[/$~]", value) for value in values):
            return False
        if "--model-config" in command.flags or "--model" in command.flags:
            return False
        if command.name == "mfu":
            # With no peak named, it would ask this machine's driver.
            return not command.sources and bool(
                {"--peak-tflops", "--gpu-name", "--peak-bandwidth"} & set(command.flags)
            )
        is_here = [source in self.demos or (folder / source).is_file() for source in command.sources]
        return command.name == "manual" or (command.name in END_WITH_THEIR_SOURCE and bool(is_here) and all(is_here))

    def run(self, command: Command, folder: Path, on_terminal: bool) -> bytes:
        """Gives stdout and stderr together. Only on a terminal does gpuwhy wrap its lines."""
        reader, writer = pty.openpty() if on_terminal else os.pipe()
        if on_terminal:
            tty.setraw(writer)
            fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 50, COLUMNS, 0, 0))
        environment = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        environment |= {"HOME": str(folder), "LC_ALL": "C.UTF-8", "TZ": "UTC", "TERM": "dumb"}
        words = [str(self.path), *command.arguments]
        process = subprocess.Popen(
            words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer
        )
        os.close(writer)
        output = b""
        with open(reader, "rb", buffering=0) as stream, suppress(OSError):  # a terminal ends with EIO
            while more := stream.read(1 << 16):
                output += more
        if process.wait() not in DONE:
            raise PageError(f"gpuwhy {shlex.join(command.arguments)}: {output.decode(errors='replace').strip()}")
        return output
