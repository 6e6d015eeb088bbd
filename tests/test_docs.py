"""The manual's commands run, and its links and field tables are whole."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from helpers import CAT
from semlink.core.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_commands_of_the_readme_and_the_api_page(url, tmp_path):
    CAT.image.save(tmp_path / "cat.jpg")
    environment = os.environ | {
        "SEMLINK_URL": url,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    lines = "".join(blocks("README.md", "sh") + blocks("docs/api.md", "sh")).splitlines()
    lines += blocks("docs/over-the-air.md", "sh")[0].splitlines()
    scripts = [line.replace("localhost:8000", url).replace("curl", "curl --fail") for line in lines]
    commands = [["sh", "-c", script] for script in scripts if not script.startswith("make")]
    programs = [
        block
        for page in ("README.md", "docs/api.md", "docs/extending.md")
        for block in blocks(page, "python")
    ]
    commands += [[sys.executable, "-c", program] for program in programs]
    assert len(commands) >= 7
    for command in commands:
        assert subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout


@pytest.mark.slow
def test_the_demo_starts_its_own_stack_and_runs_both_papers(tmp_path):
    demo = subprocess.run(
        [sys.executable, "-m", "semlink_lab", "demo", "--folder", tmp_path],
        capture_output=True,
        text=True,
        check=True,
    )
    assert demo.stdout.count("class     cat") >= demo.stdout.count("'meet at noon'") == 2
    assert len(list(tmp_path.glob("*.png"))) == 5 and Image.open(tmp_path / "picture.png").size == (451, 300)
    assert demo.stdout.count("before 14 March.”, exact") >= 1 and "stoi" in demo.stdout
    assert {"voice-sent.wav", "voice-opus.wav"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_page_of_fields_is_what_their_owners_say():
    written = subprocess.check_output([sys.executable, "-X", "utf8", "-m", "semlink_lab.field_reference"])
    assert (ROOT / "docs" / "fields.md").read_bytes() == written, "run `make docs`"


def test_every_setting_is_in_the_manual():
    operation = (ROOT / "docs" / "operation.md").read_text()
    assert [name for name in Settings.model_fields if f"`SEMLINK_{name.upper()}`" not in operation] == []
