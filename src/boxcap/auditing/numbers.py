"""Do the committed tables follow from the committed captions and the reference data?

Each check yields the faults that it finds.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from boxcap.data.dataset import Dataset
from boxcap.data.vocabulary import TokeniseSettings, Vocabulary
from boxcap.errors import BoxcapError, first_few
from boxcap.reporting.evidence import Evidence, reference_tasks, run_tasks
from boxcap.reporting.results import Results, captions_hash
from boxcap.reporting.tables import derived_files
from boxcap.scoring.metrics import check_coverage, score_all


def same_references(results: Results, dataset: Dataset) -> Iterator[str]:
    if captions_hash(dataset) != results.provenance["sha256"]["captions"]:
        yield "their hash is not the one in provenance.json"


def disjoint_splits(results: Results, dataset: Dataset) -> Iterator[str]:
    counts = Counter(image for images in results.split.values() for image in images)
    if twice := [image for image, count in counts.items() if count > 1]:
        yield f"split.json lists {len(twice)} images twice ({first_few(twice)})"
    for split, examples in dataset.items():
        if moved := {example.id for example in examples} ^ set(results.split[split]):
            yield f"{split} differs from the dataset's in {first_few(sorted(moved, key=str))}"


def vocabulary_from_train(results: Results, dataset: Dataset) -> Iterator[str]:
    texts = (text for example in dataset["train"] for text in example.captions.values())
    counted = Vocabulary.count(texts, TokeniseSettings.parse(results.params["tokenise"]))
    if odd := set(counted.entries) ^ set(results.vocabulary.entries):
        yield f"a recount differs in {first_few(sorted(odd))}"
    for (run, split), captions in results.captions.items():
        used = {word for result in captions for word in counted.split(result["caption"])}
        if run.system not in results.outside and (foreign := used - set(counted.entries)):
            yield f"{run} on {split} uses other words: {first_few(sorted(foreign))}"


def whole_coverage(results: Results, dataset: Dataset) -> Iterator[str]:
    for (run, split, key), task in run_tasks(results, dataset).items():
        try:
            if key == "caption":
                check_coverage(task)
        except BoxcapError as error:
            yield f"{run} on {split}: {error}"


def rescored(results: Results, dataset: Dataset) -> Evidence:
    tasks = run_tasks(results, dataset) | dict(reference_tasks(results, dataset))
    return Evidence(results, dataset, score_all(tasks))


def same_tables(folder: Path, evidence: Callable[[], Evidence]) -> Iterator[str]:
    for name, text in derived_files(evidence()).items():
        saved = (folder / name).read_text(encoding="utf-8")
        for number, lines in enumerate(zip_longest(saved.splitlines(), text.splitlines()), 1):
            if lines[0] != lines[1]:
                found, right = (" ".join((line or "").split()) for line in lines)
                yield f"{name}, line {number} is {found!r}, but the captions give {right!r}"
