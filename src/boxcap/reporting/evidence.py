"""The results with their scores: what both `report` and `audit` compute the tables from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from boxcap.data.dataset import Dataset, references
from boxcap.reporting.comparison import Comparison
from boxcap.reporting.frame import Key, select, tidy
from boxcap.reporting.results import Results, Run
from boxcap.scoring.metrics import Scored, Task
from boxcap.scoring.runs import tasks_of

ON_OTHERS = "on-others"  # scored on the references that the held-out human's is scored on


def run_tasks(results: Results, dataset: Dataset) -> dict[Key, Task]:
    answers = {"val": references(dataset["val"]), "test": references(dataset["test"])}
    return {
        (run, split, key): task
        for (run, split), captions in results.captions.items()
        for key, task in tasks_of(captions, answers[split]).items()
    }


def reference_tasks(results: Results, dataset: Dataset) -> Iterator[tuple[Key, Task]]:
    quotes = {number: text for e in dataset["train"] for number, text in e.captions.items()}
    test, chosen = references(dataset["test"]), results.references
    numbers = {"constant": [chosen["constant"]] * len(test)}
    if "consensus" in chosen:
        numbers["consensus"] = chosen["consensus"]
    for name, picks in numbers.items():
        captions = [(image, quotes[number]) for image, number in zip(test, picks, strict=True)]
        yield (Run(name, 0), "reference", "caption"), Task(test, captions)
    if all(len(texts) > 1 for texts in test.values()):
        others = {image: texts[1:] for image, texts in test.items()}
        held_out = [(image, texts[0]) for image, texts in test.items()]
        yield (Run("human", 0), "reference", ON_OTHERS), Task(others, held_out)
        for run in (run for run in results.runs if run.system == results.baseline):
            yield (
                (run, "test", ON_OTHERS),
                tasks_of(results.captions[run, "test"], others)["caption"],
            )


@dataclass(frozen=True)
class Evidence:
    results: Results
    dataset: Dataset
    scored: dict[Key, Scored]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every score, with the runs in the params' order."""
        images = {str(split): [e.id for e in examples] for split, examples in self.dataset.items()}
        places = {run: place for place, run in enumerate(self.results.runs)}
        ordered = sorted(self.scored, key=lambda key: (places.get(key[0], -1), key[1:]))
        scored = {key: self.scored[key] for key in ordered}
        return tidy(scored, {**images, "reference": images["test"]})

    def scores(self, split: str, **values: object) -> pd.DataFrame:
        """Part of the frame. A row made elsewhere counts as one run, whatever the seeds."""
        rows, results = select(self.frame, split=split, **values), self.results
        copies = rows["system"].isin(results.outside) & (rows["seed"] != results.runs[0].seed)
        return rows if split == "reference" else rows[~copies]

    @cached_property
    def test(self) -> Comparison:
        return Comparison(self.scores("test", variant="caption"), self.results.baseline)
