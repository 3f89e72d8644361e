"""Tables with notes, written as Markdown or LaTeX."""

from collections.abc import Sequence
from typing import NamedTuple

from tabulate import tabulate


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def grid(self, style: str) -> str:
        align = ["left", *["right"] * (len(self.header) - 1)]
        return tabulate(self.rows, self.header, style, disable_numparse=True, colalign=align)


def markdown(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        blocks += [
            f"### {table.title}",
            *([table.grid("pipe")] if table.rows else []),
            *table.notes,
        ]
    return "\n\n".join(blocks) + "\n"


def latex(tables: Sequence[Table]) -> str:
    blocks = ["% Needs \\usepackage{booktabs}"]
    for table in tables:
        comments = [f"% {line}" for line in (table.title, *table.notes)]
        blocks.append("\n".join([*comments, table.grid("latex_booktabs").replace("±", r"$\pm$")]))
    return "\n\n".join(blocks) + "\n"
