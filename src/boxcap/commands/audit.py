"""`boxcap audit`"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from boxcap.auditing import numbers
from boxcap.auditing.lock import Lock
from boxcap.auditing.outliers import outliers
from boxcap.auditing.rerun import same_runs
from boxcap.data.dataset import Dataset
from boxcap.data.settings import data_settings
from boxcap.data.sources import open_source
from boxcap.errors import BoxcapError, first_few
from boxcap.files import home
from boxcap.pipeline.params import read_params, validate
from boxcap.reporting.evidence import Evidence
from boxcap.reporting.results import Results, Run

_SHOWN = 8
# What a file that was edited into another shape raises.
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


def _check(claim: str, faults: Iterable[str]) -> bool:
    try:
        found = list(faults)
    except (BoxcapError, FileNotFoundError) as error:
        found = [str(error)]
    except _MALFORMED as error:
        found = [f"a file is not as `report` writes it ({error!r})"]
    more = f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
    print(f"FAIL  {claim}: {'; '.join(found[:_SHOWN])}{more}" if found else f"ok    {claim}")
    return not found


def _suspects(evidence: Callable[[], Evidence], rebuilt: Collection[Run]) -> Iterator[str]:
    for run, reason in outliers(evidence()):
        if run not in rebuilt:
            yield f"{reason} (--rerun {run} settles it)"


def _conclusion(passed: bool, results: Results, rebuilt: Collection[Run]) -> str:
    if not passed:
        return "Shown: the faults above. Not shown: that any of these numbers can be trusted."
    shown = "the tables follow from the committed captions"
    shown += f", and a rebuild gives the scores of {first_few(rebuilt)}" if rebuilt else ""
    unshown = "that no setting was chosen on test"
    if any(run not in rebuilt for run in results.runs):
        which = "other captions" if rebuilt else "captions"
        unshown = f"that this code wrote the {which} (--rerun tests that), or {unshown}"
    return f"Shown: {shown}. Not shown: {unshown}."


def _checks(
    folder: Path, results: Results, dataset: Dataset, rebuilt: Collection[Run]
) -> Iterator[tuple[str, Iterable[str]]]:
    given, lock = (results, dataset), Lock(results)
    evidence = cache(partial(numbers.rescored, *given))
    yield "the reference captions are the recorded ones", numbers.same_references(*given)
    yield "the splits are disjoint, and are the dataset's", numbers.disjoint_splits(*given)
    yield "the vocabulary comes from train alone", numbers.vocabulary_from_train(*given)
    yield "each caption file covers exactly its split", numbers.whole_coverage(*given)
    rescored = f"the tables follow from all {len(results.captions)} caption files"
    yield rescored, numbers.same_tables(folder, evidence)
    yield "no run stands out from its seeds, its val score or chance", _suspects(evidence, rebuilt)
    yield "the results are the ones in dvc.lock", lock.same_results(folder, dataset)
    yield "no stage's code has changed since", lock.same_code()
    yield "no stage's params have changed since", lock.same_params()


def run(results: Path | None, rerun: str | None) -> int:
    folder = results or Path("results", validate(read_params()).name)
    try:
        loaded = Results.load(folder)
        settings = data_settings(loaded.params["data"])
    except _MALFORMED as error:
        raise BoxcapError(f"{folder} is damaged: {error!r}") from None
    runs = [run for run in loaded.runs if run.system == rerun]
    runs = runs or [run for run in loaded.runs if str(run) == rerun]
    if rerun and not runs:
        raise BoxcapError(f"{folder} has no row {rerun!r}. Use {', '.join(loaded.systems)}.")
    if runs and runs[0].system in loaded.outside:
        raise BoxcapError(f"{runs[0].system} was made elsewhere, so no code here can rebuild it.")
    dataset = open_source(settings, Path("manifests", loaded.params["name"]), home()).dataset()
    passed = [_check(*check) for check in _checks(folder, loaded, dataset, runs)]
    if rerun:
        passed.append(_check(f"{rerun} follows from the code", same_runs(loaded, dataset, runs)))
    print(_conclusion(all(passed), loaded, runs))
    return int(not all(passed))
