"""Every shell and Python block of the manual runs, page by page, and so does the notebook."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

import rsindep
from rsindep.cli.main import app
from tests.cli.running import cli
from tests.docs.downloads import write_downloads
from tests.shared_data import ROOT, SAMPLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_of(page):
    found = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if "-m venv" not in code]  # .ci/run's


def run_shell_block(code):
    """Bash expands each line's words. A block of nothing but `rsindep` then needs no process."""
    lines = list(filter(None, code.replace("\\\n", "").splitlines()))
    if all(re.fullmatch(r"rsindep [^|&;<>]*", line) for line in lines):
        for line in lines:
            words = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {line}"], text=True)
            cli(*words.split("\0")[1:-1])
        return
    shell = subprocess.Popen(["bash", "-e", "-c", code], start_new_session=True)
    try:
        assert shell.wait(300) == 0, code
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "sample_data")
    return tmp_path


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, clone, monkeypatch):
    monkeypatch.chdir(clone)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    if ".SAFE" in str(blocks_of(page)):
        write_downloads(clone)
    names = {}
    for language, code in blocks_of(page):
        if language == "python":
            exec(code, names)
        else:
            run_shell_block(code)


def test_the_notebook_runs_and_shows_pages(clone):
    (clone / "docs").mkdir()
    notebook = nbformat.read(ROOT / "docs/example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute(cwd=clone / "docs")
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    assert any("Dependence found" in data.get("text/html", "") for data in shown)
    assert any("image/png" in data for data in shown)


def test_the_reference_names_every_option_function_and_picture():
    def missing(names, page):
        return set(names) - set(re.findall(r"[\w-]+", (ROOT / "docs" / page).read_text("utf-8")))

    commands = typer.main.get_command(app).commands
    flags = [x for command in commands.values() for given in command.params for x in given.opts]
    assert not missing([*commands, *(x for x in flags if x.startswith("-"))], "cli.md")
    assert not missing([x for x in rsindep.__all__ if x.islower() and x != "plots"], "python.md")
    assert not missing(rsindep.plots.__all__, "reports.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_benchmarks_exist(page):
    text = page.read_text("utf-8")
    named = [page.parent / path for path in re.findall(r"\]\((?!http)([^)#]+)", text)]
    named += [ROOT / f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    assert [path for path in named if not path.exists()] == []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", text):
        linked = (page.parent / (path or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", linked.lower(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], path
