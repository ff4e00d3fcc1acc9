"""The manual says what the product does."""

import re
import shlex
import subprocess
import sys

import pytest
from studies import REPOSITORY, write

from vga_fmri.cli import series
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.cli.parser import build_parser

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("[bdw]*/*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pages
def test_commands_are_accepted(page, tmp_path):
    settings = write(tmp_path / "settings.toml", "".join(blocks(page, "toml")))
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line)
        if program == "vga-fmri":
            words = [settings if word == "settings.toml" else word for word in words]
            files = [REPOSITORY / word if str(word).endswith(".toml") else word for word in words]
            assert parse_settings(list(map(str, files))).level == words[2]
        elif program == "vga-series":
            assert series._parser().parse_args(words).file.name == words[0]


@pages
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    text = build_parser().format_help() + series._parser().format_help()
    options = set(re.findall(r"^  (?:-\w[^,\n]*, )?--([\w-]+)", text, re.MULTILINE))
    assert {option for option in options if option not in manual} == set()


def test_the_python_examples_run():
    code = "\n".join(blocks(REPOSITORY / "docs/python.md", "python"))
    subprocess.run(
        [
            sys.executable,
            "-c",
            f"{code}\nassert y.shape == (12, 2, 8, mask.sum()) and surviving.shape == mask.shape",
        ],
        check=True,
    )


def test_ci_runs_the_readmes_test_command():
    (command,) = (b.strip() for b in blocks(REPOSITORY / "README.md", "sh") if "pytest" in b)
    assert command in (REPOSITORY / ".ci/run").read_text()
