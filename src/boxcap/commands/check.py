"""`boxcap check`"""

from json import dumps
from pathlib import Path

from boxcap.data.own import open_own_data
from boxcap.data.vocabulary import SPECIAL, TokeniseSettings, Vocabulary


def run(images: Path, captions: Path, json: bool) -> int:
    source = open_own_data(images, captions)
    dataset = source.usable
    problems = [*source.problems, *filter(None, [source.shortage()])]
    train = [text for example in dataset["train"] for text in example.captions.values()]
    every, frequent = (
        len(Vocabulary.count(train, TokeniseSettings(max_words=50, min_count=least))) - len(SPECIAL)
        for least in (1, 5)
    )
    splits = {split: len(examples) for split, examples in dataset.items()}
    count = sum(len(example.captions) for examples in dataset.values() for example in examples)
    if json:
        summary = {"images": sum(splits.values()), "captions": count, "splits": splits}
        listed = [problem._asdict() for problem in problems]
        print(dumps(summary | {"vocabulary": every, "problems": listed}))
    else:
        print(f"{sum(splits.values())} usable images with {count} captions")
        print(", ".join(f"{size} {split}" for split, size in splits.items()))
        print(f"{every} different words in train; {frequent} occur five times or more")
        print(f"{len(problems)} problem{'s' * (len(problems) != 1)}", *problems, sep="\n")
    return int(any(problem.blocking for problem in problems))
