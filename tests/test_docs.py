"""Every snippet of the manual runs, and every link in it leads somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import pinnc
from pinnc.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(language):
    found = ((page, re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)) for page in PAGES)
    return [pytest.param(blocks, id=page.name) for page, blocks in found if blocks]


@pytest.fixture
def workshop(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("blocks", snippets("python"))
def test_python(blocks, workshop):
    for block in blocks:
        names = {"__name__": "snippet"}
        exec(block, names)
        for name, test in names.items():
            if name.startswith("test_"):
                test()


@pytest.mark.parametrize("blocks", snippets("pde"))
def test_problems(blocks, workshop):
    for block in blocks:
        assert pinnc.solve(block, tol=1e-3).converged


@pytest.mark.parametrize("blocks", snippets("sh"))
def test_commands(blocks, workshop):
    for command in re.findall(r"(?:^|&& )pinnc ([^#&>\n]*)", "".join(blocks), re.M):
        assert run(shlex.split(command)) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
