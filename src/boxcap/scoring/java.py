"""Starting the Java programs that pycocoevalcap ships."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

from boxcap.errors import BoxcapError

# Under a locale with decimal commas, METEOR cannot read back its own numbers.
JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")


def shipped(file: str) -> Path:
    """A file inside the pycocoevalcap package."""
    spec = find_spec("pycocoevalcap")
    if spec is None or not spec.submodule_search_locations:
        raise BoxcapError("scoring needs the pycocoevalcap package. Run `make`.")
    return Path(next(iter(spec.submodule_search_locations)), file)


def run_java(*arguments: str, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            [*JAVA, *arguments], input=stdin.encode(), capture_output=True, check=True
        )
    except FileNotFoundError:
        raise BoxcapError(
            "scoring needs Java, and there is no `java` on the PATH. Install it with "
            "`sudo apt-get install default-jre-headless` or `brew install --cask temurin`."
        ) from None
    except subprocess.CalledProcessError as error:
        raise java_failed(error.returncode, error.stderr) from None
    return done.stdout.decode()


def java_failed(status: int | None, stderr: bytes) -> BoxcapError:
    said = stderr.decode(errors="replace").strip()[:500]
    return BoxcapError(f"Java, which scoring needs, exited with status {status}: {said}")


def require_java() -> None:
    run_java("-version")
