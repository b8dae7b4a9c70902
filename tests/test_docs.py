"""The links and the commands of the README and the manual."""

import re
import shlex

import click
import pytest
from markdown_it import MarkdownIt

from iree_bench.cli.main import iree_bench
from tests.projects import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    links = filter(None, (each.attrs.get("href") or each.attrs.get("src") for each in inline))
    broken = []
    for link in (link for link in links if "://" not in link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_examples_use_only_commands_and_options_that_exist():
    blocks = (t.content for page in PAGES for t in tokens_of(page) if t.info in ("sh", "console"))
    text = "\n".join(blocks).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ )?iree-bench (\w.*)", text, re.MULTILINE)
    assert len(lines) > 20
    for line in lines:
        name, *words = shlex.split(line, comments=True)
        command = iree_bench.commands[name]
        command.make_parser(click.Context(command)).parse_args(words)
