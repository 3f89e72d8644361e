"""Generated data in the layout of COCO's official archives, and a loopback server for them."""

import io
import json
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from benchmarks import inputs
from boxcap.files import hash_file

ARCHIVES = {
    "train2014": "train2014.zip",
    "val2014": "val2014.zip",
    "annotations2014": "annotations_trainval2014.zip",
    "annotations2017": "annotations_trainval2017.zip",
    "karpathy": "caption_datasets.zip",
}
_CUT_OFF, _PNG = 167126, 320612  # as in the official train2014.zip


def _image(rng, number, size):
    file = io.BytesIO()
    inputs.picture(rng, size).save(file, "PNG" if number == _PNG else "JPEG")
    return file.getvalue()[: -40 if number == _CUT_OFF else None]


def write_archives(folder, splits, words=inputs.WORDS, size=(32, 24)):
    """`splits` maps each of Karpathy's four splits to its image ids."""
    rng, karpathy = np.random.default_rng(0), []
    folder.mkdir(parents=True)
    parts = {part: {"images": [], "annotations": []} for part in ("train2014", "val2014")}
    texts = iter(inputs.captions(rng, 5 * sum(map(len, splits.values())), words))
    for part, official in parts.items():
        names = ["train"] if part == "train2014" else ["restval", "val", "test"]
        with zipfile.ZipFile(folder / ARCHIVES[part], "w") as archive:
            for split, number in ((name, number) for name in names for number in splits[name]):
                file = f"COCO_{part}_{number:012d}.jpg"
                archive.writestr(f"{part}/{file}", _image(rng, number, size))
                image = {"id": number, "file_name": file, "width": size[0], "height": size[1]}
                official["images"].append(image)
                sentences = []
                for n in range(5):
                    tokens = [f"w{word}" for word in next(texts)]
                    sentences.append({"tokens": tokens, "raw": " ".join(tokens).capitalize() + "."})
                    note = {
                        "id": 5 * number + n,
                        "image_id": number,
                        "caption": sentences[n]["raw"],
                    }
                    official["annotations"].append(note)
                entry = {"cocoid": number, "filepath": part, "filename": file, "split": split}
                karpathy.append(json.dumps(entry | {"sentences": sentences}))
    val2017 = {"images": [{"id": number} for number in splits["test"][::2]], "annotations": []}
    members = {
        "annotations2014": {f"annotations/captions_{p}.json": json.dumps(parts[p]) for p in parts},
        "annotations2017": {"annotations/captions_val2017.json": json.dumps(val2017)},
        "karpathy": {"dataset_coco.json": f'{{"images": [{", ".join(karpathy)}]}}'},
    }
    for key, files in members.items():
        with zipfile.ZipFile(folder / ARCHIVES[key], "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
            for name, text in files.items():
                archive.writestr(name, text)


def data_params(folder, url):
    """The `data` section that fetches these archives."""
    return {"source": "coco"} | {
        key: {
            "url": url + name,
            "bytes": (folder / name).stat().st_size,
            "sha256": hash_file(folder / name),
        }
        for key, name in ARCHIVES.items()
    }


class Ranges(SimpleHTTPRequestHandler):
    """Serves `Range: bytes=N-`, as COCO's host does."""

    def do_GET(self):
        if not (path := Path(self.translate_path(self.path))).is_file():
            return self.send_error(HTTPStatus.NOT_FOUND)
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        body = path.read_bytes()[start:]
        if not body:
            return self.send_error(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
        self.send_response(HTTPStatus.PARTIAL_CONTENT if start else HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.send_body(start, body)

    def send_body(self, start, body):
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, handler=Ranges):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
