"""Anyone's results files side by side, by the report's own method."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boxcap.reporting.comparison import Comparison
from boxcap.reporting.document import Table
from boxcap.reporting.frame import IMAGE_CIDER, csv_text, select, tidy
from boxcap.reporting.results import Run
from boxcap.scoring.metrics import Scored, Task


class FileComparison:
    """Each file is a system with one seed. It is named by its stem, if those all differ."""

    def __init__(
        self, tasks: Mapping[Path, Task], scored: Mapping[Path, Scored], baseline: Path | None
    ) -> None:
        distinct = len({file.stem for file in tasks}) == len(tasks)
        self.names = {file: file.stem if distinct else str(file) for file in tasks}
        self.tasks, self.scored = tasks, scored
        self.images = list(next(iter(tasks.values())).references)
        runs = {(Run(name, 0), "test", "caption"): scored[f] for f, name in self.names.items()}
        frame = tidy(runs, {"test": self.images})
        self.comparison = Comparison(frame, self.names[baseline] if baseline else None)

    def table(self) -> Table:
        note = "Each row is one run, so the intervals count only the choice of images."
        return self.comparison.table(f"Scores on {len(self.images):,} images", [note])

    def text(self) -> str:
        phrases = {"better": "better", "worse": "worse", "neither": "neither better nor worse"}
        verdicts = [
            f"{name} is {phrases[gap.verdict]} than {self.comparison.baseline}: "
            f"{gap.value:+z.1f} CIDEr ({gap.span('+')})."
            for name, gap in self.comparison.gaps.items()
        ]
        table = self.table()
        return "\n".join([table.title, "", table.grid("simple"), "", *verdicts, *table.notes, ""])

    def by_file(self) -> dict[str, Any]:
        found: dict[str, dict[str, Any]] = {}
        for file, name in self.names.items():
            _, *interval = self.comparison.intervals[name]
            found[str(file)] = {**self.scored[file].scores, "interval": interval}
            if gap := self.comparison.gaps.get(name):
                found[str(file)]["gap"] = {**gap._asdict(), "verdict": gap.verdict}
        return found

    def per_image(self) -> str:
        rows = select(self.comparison.frame, metric=IMAGE_CIDER)
        texts = (dict(task.captions) for task in self.tasks.values())
        captions = [by_image[image] for by_image in texts for image in self.images]
        named = rows.assign(image_id=rows["image"], caption=captions, CIDEr=rows["score"])
        return csv_text(named[["system", "image_id", "caption", "CIDEr"]])
