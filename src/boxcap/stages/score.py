"""Score one run's captions of one split."""

from boxcap.data.dataset import load_split, references
from boxcap.files import read_json, write_json
from boxcap.pipeline.stage import Stage
from boxcap.scoring.metrics import score_all
from boxcap.scoring.runs import tasks_of


def run(stage: Stage) -> None:
    answers = references(load_split(stage.input("data/*/*")))
    scored = score_all(tasks_of(read_json(stage.input("captions/*/*/*")), answers))
    write_json(stage.output("*.images.json"), {key: s._asdict() for key, s in scored.items()})
    scores = scored["caption"].scores
    write_json(stage.output(f"{stage.run}.json"), {k: round(x, 3) for k, x in scores.items()}, 1)
    print(f"{stage.run}: {stage.item['split']} CIDEr {scores['CIDEr']:.1f}")
