"""Runs what the manual shows.

A block with a title is a file. A `console` block has commands after "$ ", each followed by all that
it prints, in which "..." stands for anything. The `mgpu` steps of a `yaml` block are run too.
"""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# Whether this is said depends on the machine.
NOTICE = re.compile(r"^mgpu: no GPU.*\n", re.MULTILINE)


def commands(language: str, text: str) -> list[tuple[str, str]]:
    if language == "yaml":
        return [(line, "...") for line in re.findall(r"- run: (mgpu .*)", text)]
    pattern = r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)"
    return re.findall(pattern, text, re.MULTILINE) if language == "console" else []


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_page(page: str, tmp_path: Path) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    count = 0
    for language, title, text in BLOCK.findall((ROOT / page).read_text()):
        if title:
            (tmp_path / title).write_text(text)
        for command, expected in commands(language, text):
            shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {command}"]
            run = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert run.returncode == 0, f"{command}\n{run.stdout}"
            pattern = ".*".join(re.escape(" ".join(it.split())) for it in expected.split("..."))
            printed = " ".join(NOTICE.sub("", run.stdout).split())
            assert re.fullmatch(pattern, printed), f"{command}\n{run.stdout}"
            count += 1
    assert count >= 3
