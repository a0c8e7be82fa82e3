"""`python -m gpuwhy.examples` copies the tutorial's script and the callbacks into ./gpuwhy-examples."""

import shutil
import sys
from pathlib import Path

FOLDER = "gpuwhy-examples"


def main() -> None:
    try:
        shutil.copytree(Path(__file__).with_name("example_files"), FOLDER, ignore=shutil.ignore_patterns("__pycache__"))
    except FileExistsError:
        sys.exit(f"gpuwhy: {FOLDER} exists already. Move or remove it to get a fresh copy.")
    except OSError as error:
        sys.exit(f"gpuwhy: cannot write {FOLDER}: {error}")
    print(f"The examples are in {FOLDER}/")


if __name__ == "__main__":
    main()
