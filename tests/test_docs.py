"""The manual says what the product does."""

import re
import shlex
import subprocess
import sys

from studies import REPOSITORY, write

from vga_fmri.cli import series
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.cli.parser import build_parser

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("[bdw]*/*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(program):
    """Each one's page and arguments."""
    lines = ((page, line) for page in PAGES for line in "".join(blocks(page, "sh")).splitlines())
    split = ((page, shlex.split(line)) for page, line in lines)
    return [(page, words[1:]) for page, words in split if words[0] == program]


def test_commands_are_accepted(tmp_path):
    assert len(commands("vga-fmri")) > 10 and commands("vga-series")
    for page, words in commands("vga-fmri"):
        settings = write(tmp_path / "settings.toml", "".join(blocks(page, "toml")))
        words = [settings if word == "settings.toml" else word for word in words]
        files = [REPOSITORY / word if str(word).endswith(".toml") else word for word in words]
        assert parse_settings(list(map(str, files))).level == words[2]
    for _, words in commands("vga-series"):
        assert series._parser().parse_args(words).file.name == words[0]


def test_links_lead_to_their_files_and_headings():
    links = [(p, t) for p in PAGES for t in re.findall(r"\]\(([^)#]*)#?([^)]*)", p.read_text())]
    assert len(links) > 40
    for page, (name, anchor) in links:
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_every_option_is_in_the_manual_and_no_other():
    manual = "".join(page.read_text() for page in PAGES)
    text = build_parser().format_help() + series._parser().format_help()
    options = set(re.findall(r"^  (?:-\w[^,\n]*, )?(--[\w-]+)", text, re.MULTILINE))
    assert options - set(re.findall(r"--[\w-]+", manual)) == set()
    of_others = {"--target", "--uncensored", "--dummy-scans", "--combine-runs"}
    assert set(re.findall(r"`(--[\w-]+)", manual)) - options - of_others == set()


def test_the_python_examples_run(tmp_path):
    code = "\n".join(blocks(REPOSITORY / "docs/python.md", "python"))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "N2 is asymmetric towards peaks in the region thalamus" in done.stdout


def test_ci_runs_the_readmes_test_command():
    (command,) = (b.strip() for b in blocks(REPOSITORY / "README.md", "sh") if "pytest" in b)
    assert command in (REPOSITORY / ".ci/run").read_text()
