"""Finds the examples in the docs, the manual pages, the public headers and the help.

Run as a program, it prints the commands that measure whole CPUs, which only a guest may run."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
RECIPES = SOURCE / "docs/gate-recipes.md"  # whole projects, which test_gate_recipes.py builds


@dataclass
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """Of a shell example, one for each line. A transcript has them after its prompts."""
        lines = self.text.replace("\\\n", "").splitlines()
        if self.language == "console":
            return [line[2:] for line in lines if line.startswith("$ ")]
        return [line for line in lines if line.strip()] if self.language == "sh" else []


def is_system_wide(command):
    options = re.split(r" -- | #", command)[0]
    return not command.startswith("scripts/guest") and bool(re.search(
        r"tallyho (stat|record|top)\b.* (-[aCG]|--all-cpus|--cpu|--cgroup)( |$)", options))


def markdown_pages():
    return [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]


def matches(path, pattern):
    """Each match in the file, with its page and line."""
    text = path.read_text()
    for match in re.finditer(pattern, text, re.M | re.S):
        yield str(path.relative_to(SOURCE)), text.count("\n", 0, match.start()) + 1, match


FENCE = r"^ *```(\w*)\n(.*?)^ *```$"


def in_markdown(path):
    found = [Example(page, line, match[1], textwrap.dedent(match[2]))
             for page, line, match in matches(path, FENCE)]
    # A table's cell that holds a whole command, with no placeholder in capitals.
    found += [Example(page, line, "sh", match[1].replace(r"\|", "|"))
              for page, line, match in matches(path, r"\| `(tallyho \w+ [^`\n]*)` (?=\|)")
              if not re.search(r"\.\.\.|(?<![\w$-])[A-Z]+\b(?![\w:-])", match[1])]
    return sorted(found, key=lambda example: example.line)


def in_manual(path):
    language = "c" if path.name.endswith(".3.scd") else "sh"
    return [Example(page, line, language, match[2]) for page, line, match in matches(path, FENCE)]


def in_header(path):
    return [Example(page, line, "c", re.sub(r"(?m)^ \* {5}", "", match[0]))
            for page, line, match in matches(path, r"(?:^ \* {5}[^\n]*\n)+")]


def in_help(path):
    return [Example(page, line, "sh", "\n".join(
                re.findall(r'^[^"]*"  (.*)\\n"', match[1].replace(r"\"", '"'), re.M)))
            for page, line, match in matches(path, r"\.examples =(.*?\\n\"),$")]


def all_examples():
    readers = [(in_markdown, set(markdown_pages()) - {RECIPES}),
               (in_manual, SOURCE.glob("docs/man/*.scd")),
               (in_header, SOURCE.glob("include/**/*.h")),
               (in_help, SOURCE.glob("src/cli/commands/*.c"))]
    return [example for read, paths in readers for path in sorted(paths) for example in read(path)]


if __name__ == "__main__":
    typed = {line.removeprefix("sudo ") for found in all_examples() for line in found.commands()}
    print("\n".join(sorted(filter(is_system_wide, typed))))
