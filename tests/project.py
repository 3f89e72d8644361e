"""A real experiment with tiny random networks, driven as users drive it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks import inputs
from benchmarks.inputs import pinned
from benchmarks.processes import isolated
from boxcap.pipeline.presets import from_text, overlay, to_text
from boxcap.vision.store import map_shard

ROOT = Path(__file__).parent.parent
ENVIRONMENT = isolated() | {"CUDA_VISIBLE_DEVICES": "", "BOXCAP_CORES": "1"}
for name in ("FLICKR8K_DIR", "DVC_ROOT", "BOXCAP_HOME", "BOXCAP_WORK", "PYTHONDONTWRITEBYTECODE"):
    ENVIRONMENT.pop(name, None)
TRAIN = {"hidden": 16, "batch": 20, "lr": 0.05, "eval_every": 20, "max_steps": 60}


def saved_weights(folder, state):
    folder.mkdir(parents=True)
    save_file(state, folder / "model.safetensors")
    return pinned(folder)


def tiny_vgg(folder):
    return saved_weights(folder, inputs.vgg_weights(shrink=16))


def tiny_detr(folder):
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    body = ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    torch.manual_seed(0)
    config = DetrConfig(backbone_config=body, d_model=32, num_queries=12, init_std=0.3, **sizes)
    DetrForObjectDetection(config).save_pretrained(folder)
    return pinned(folder)


def tiny_siglip(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    numbers = {word: n for n, word in enumerate(["<pad>", "<unk>", *map("w{}".format, range(30))])}
    tokenizer = Tokenizer(models.WordLevel(numbers, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = 2
    text = sizes | {"vocab_size": len(numbers), "max_position_embeddings": 12}
    text |= {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    torch.manual_seed(0)
    config = SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 64})
    SiglipModel(config).save_pretrained(folder)
    return pinned(folder)


def tiny_gpt2(folder):
    """Its tokens have the numbers of tiny.py's words."""
    from checkpoints import shake

    inputs.gpt2(folder, 31, n_positions=80, n_embd=16, n_layer=2, n_head=2, initializer_range=0.3)
    shake(folder)
    return pinned(folder)


def install_wheel(folder):
    """The environment in which commands run the built wheel, and not the checkout."""
    Project(folder).run(
        sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT
    )
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return {"PYTHONPATH": str(folder / "site")}


class Project:
    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root, *options):
        root.parent.mkdir(parents=True, exist_ok=True)
        cls(root.parent).run("boxcap", "init", root, *options)
        return cls(root)

    def __truediv__(self, path):
        return self.root / path

    def copy(self, root):
        return Project(shutil.copytree(self.root, root, symlinks=True))

    def start(self, *command, **environment):
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.root,
            env=ENVIRONMENT | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, fails=False, **environment):
        process = self.start(*command, **environment)
        output = process.communicate()[0]
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    def repro(self, *arguments, **options):
        """The stages that really ran, but for those that only plan."""
        output = self.run("dvc", "repro", *arguments, **options)
        return re.findall(r"Running stage '(?!plan@|select@)(.*)'", output)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Run")

    def read(self, path):
        return json.loads((self / path).read_text())

    def params(self):
        return from_text((self / "params.yaml").read_text())

    def set(self, **changes):
        params = self.params()
        overlay(params, changes)
        (self / "params.yaml").write_text(to_text(params))

    def edit(self, path, old="\n", new="\nEDITED = 1\n"):
        text = (self / path).read_text()
        assert old in text
        head, _, tail = text.rpartition(old)
        (self / path).unlink()  # It may be a link into DVC's cache.
        (self / path).write_text(head + new + tail)

    def write(self, path, text):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)

    def as_checkout(self):
        """Give it a copy of the source, which its stages then run."""
        shutil.copytree(ROOT / "src", self / "src", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "requirements.lock", self.root)

    def pooled(self):
        """How many records have been computed, of any kind."""
        return sum(len(map_shard(shard)[0]) for shard in self.root.glob(".work/pool/*/[!.]*.npy"))

    def wait_for(self, pattern, process):
        while not (found := sorted(self.root.glob(pattern))):
            assert process.poll() is None, process.communicate()[0]
            time.sleep(0.01)
        return found


def kill(process):
    os.killpg(process.pid, 9)
    process.communicate()


def scenes_project(folder):
    """Two systems on 24 scenes, under a path with a space and an accent."""
    project = Project.create(folder / "my café")
    rows = {name: project.params()["systems"][name] for name in ("paper", "nic")}
    project.set(
        systems=rows,
        features={"regions": {}},
        data={"source": "scenes", "seed": 0, "train": 12, "val": 4, "test": 8},
        tokenise={"min_count": 2},
        detect={"size": 64, "shard_images": 12, **tiny_detr(folder / "detr")},
        extract=tiny_vgg(folder / "vgg"),
        train=TRAIN,
    )
    return project


def build_scenes(folder):
    project = scenes_project(folder)
    project.run("dvc", "repro", BOXCAP_CORES="2")
    project.commit()
