import re

from project import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def first_table(page):
    text = re.search(r"(?m)^\| System .*\n(?:\|.*\n)+", page.read_text())[0]
    header, _, *rows = ([c.strip(" `") for c in row.split("|")[1:-1]] for row in text.splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def test_the_readme_shows_cells_of_the_committed_table():
    committed = first_table(ROOT / "results/coco-mini/table1.md")
    shown = first_table(ROOT / "README.md")
    assert {"paper", "plus"} <= shown.keys()
    for system, cells in shown.items():
        del cells["What it is"]
        assert cells.items() <= committed[system].items()


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [h.lower().replace(" ", "-") for h in headings], (page, anchor)
