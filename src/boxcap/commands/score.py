"""`boxcap score`"""

from pathlib import Path

from boxcap.errors import BoxcapError
from boxcap.files import json_text
from boxcap.scoring.coco_format import read_references, read_results
from boxcap.scoring.metrics import Task, check_coverage, score_all


def run(references: Path, captions: Path, subset: bool, json: bool) -> None:
    answers, results = read_references(references), read_results(captions)
    named = {image for image, _ in results}
    if subset:
        answers = {image: texts for image, texts in answers.items() if image in named}
    task = Task(answers, results)
    try:
        check_coverage(task)
    except BoxcapError as error:
        hint = " If they are a whole split of the references, add --subset." * (
            named < set(answers)
        )
        raise BoxcapError(f"{captions}: {error}{hint}") from None
    scores = score_all({0: task})[0].scores
    lines = (f"{key:<8}{value:8.3f}\n" for key, value in scores.items())
    print(json_text(scores) if json else "".join(lines), end="")
