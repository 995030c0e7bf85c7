import re

from scripts.references import BLOCK, DOCS, current

PAGES = [page for page in DOCS.rglob("*.md") if "<!-- generated:" in page.read_text()]


def test_the_generated_tables_are_current():
    assert {DOCS / "reference" / name for name in ("studies.md", "commands.md", "views.md")} <= set(PAGES)
    stale = [page.name for page in PAGES if current(page) != page.read_text()]
    assert stale == [], "run `python scripts/references.py`"


def test_their_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}

    links = [
        (page.parent / (file or page.name), anchor)
        for page in PAGES
        for block in BLOCK.finditer(page.read_text())
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", block[0])
    ]
    assert len(links) > 30
    assert [(page.name, anchor) for page, anchor in links if not page.exists() or anchor not in anchors(page)] == []
