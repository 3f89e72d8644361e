"""What each row is, in words."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

OUTSIDE = "not trained here"
# By name and decoder, so that a user's own row of the same name is not mistaken for one of these.
_BUILT_IN = {
    ("paper", "attention_lstm"): "The paper's system: an LSTM attends to detected objects, each "
    "with a masked image that shows where it is",
    ("paper-detector", "attention_lstm"): "The paper's system, with the detector's own vector for "
    "each object",
    ("objects-only", "attention_lstm"): "The paper's system without the masked images",
    ("detector-only", "attention_lstm"): "The detector's own vectors, without the masked images",
    ("jin-detector", "attention_lstm"): "The detector's own vectors, with boxes as five numbers",
    ("centred-mask", "attention_lstm"): "The paper's system, with each object moved to the middle "
    "of its masked image",
    ("whole-image", "attention_lstm"): "The paper's decoder on one vector of the whole image",
    ("jin", "attention_lstm"): "Objects with their boxes as five numbers (Jin et al. 2015)",
    ("soft-attention", "attention_lstm"): "Attention over a grid of cells (Xu et al. 2015)",
    (
        "hard-attention",
        "attention_lstm",
    ): "Attention that is trained by sampling one cell of a grid (Xu et al. 2015)",
    ("att", "att"): "Attention over predicted attribute words (You et al. 2016)",
    ("nic", "nic"): "An LSTM whose first input is the image (Vinyals et al. 2015)",
    ("deepvs", "deepvs"): "An RNN whose first step sees the image (Karpathy and Fei-Fei 2015)",
    ("m-rnn", "m_rnn"): "An RNN with a layer that joins word, state and image (Mao et al. 2015)",
    ("lrcn", "lrcn"): "Two LSTM layers; the second sees the image (Donahue et al. 2015)",
    ("transformer", "transformer"): "A transformer decoder, which is not one of the paper's rows",
}


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _public(source: str) -> str:
    """A table is no place for somebody's home folder."""
    return Path(source).name if Path(source).is_absolute() else source


def caveats(params: Mapping[str, Any], system: str) -> list[str]:
    """What makes a row's score unlike those of the paper's rows. Each follows its name."""
    row = params["systems"][system]
    if "captions" in row:
        return []
    features, found = params["features"][row["features"]] or {}, []
    if "backbone" in features or "weights" in features:
        source = features.get("backbone") or features["weights"].get("source", row["features"])
        found.append(f"sees the image through {_public(source)}")
    if row.get("consensus"):
        found.append("decodes for expected CIDEr, not by beam search")
    if judge := row.get("judge"):
        found.append(f"has {_public(judge['weights']['source'])} as its judge")
    return found


def _from_params(row: Mapping[str, Any]) -> str:
    variant = f" ({row['variant']})" if row.get("variant") else ""
    parts = f": {listed(row['parts'])}" if row.get("parts") else ""
    whole = " of the whole image" * (row.get("slots") == "last")
    options = [f"{key} {value}" for key, value in (row.get("options") or {}).items()]
    own = f", with {listed(options)}," if options else ""
    return f"The {row['decoder']} decoder{variant}{own} on {row['features']} features{whole}{parts}"


def describe(params: Mapping[str, Any], system: str) -> str:
    row = params["systems"][system]
    if "captions" in row:
        return f"Captions from {_public(row['captions'])}, {OUTSIDE}."
    first = _BUILT_IN.get((system, row["decoder"])) or _from_params(row)
    if system == "plus" and row.get("consensus"):
        first = "Our improvement on the paper's system"
    more = caveats(params, system)
    return f"{first}." + (f" It {', and '.join(more)}." if more else "")
