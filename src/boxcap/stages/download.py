"""Fetch or generate the images, check each one, and write the manifest and the captions."""

from boxcap.data.dataset import save_dataset
from boxcap.data.settings import FilesSettings, data_settings
from boxcap.data.sources import open_source
from boxcap.errors import BoxcapError
from boxcap.pipeline.stage import Stage, home


def run(stage: Stage) -> None:
    settings, folder = data_settings(stage.node.params["data"]), stage.output()
    if isinstance(settings, FilesSettings):
        paths = {settings.images, settings.captions, *settings.split_lists.values()}
        if unwatched := sorted(paths - set(stage.node.deps)):
            raise BoxcapError(
                f"DVC would miss changes to {unwatched[0]}. Add it to the deps of `download` in "
                "dvc.yaml, or create the experiment with `boxcap init`."
            )
    source = open_source(settings, folder, home())
    dataset = source.dataset()
    source.generate(folder)
    source.survey(dataset).save(folder / "images.json")
    save_dataset(folder, dataset)
    print(", ".join(f"{len(examples)} {split}" for split, examples in dataset.items()), "images")
