"""Checks that each folder of C sources includes only its own headers and those of the folders above it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. Folders on one line may not include each other. A file belongs to the first entry that holds it.
LAYERS = [
    ["include/frit"],
    ["src/base"],
    ["src/ops"],
    ["src/kernel"],
    ["src/image"],
    ["src/runtime"],
    ["src/library"],
    ["src/loader"],
    ["src/standalone"],
    ["src/ir"],
    ["src/import"],
    ["src/passes"],
    ["src/plan"],
    ["src/lower"],
    ["src/backends/target.h"],
    ["src/backends/cpu"],
    ["src/backends/external", "src/backends/gpu"],
    ["src/backends"],
    ["src/report"],
    ["src/api"],
    ["src/pjrt", "src/tensorflow", "src/cli"],
]
DEPTHS = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
SUFFIXES = {".c", ".h", ".def", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(root: Path, file: Path) -> str | None:
    return next((folder for folder in DEPTHS if file.is_relative_to(root / folder)), None)


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """Finds an included file as the compiler does. None stands for a system header."""
    candidates = (place / name for place in (source.parent, root / "include", root / "src"))
    return next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)


def faults_in(root: Path, source: Path) -> Iterator[str]:
    where = source.relative_to(root)
    folder = folder_of(root, source)
    if folder is None:
        yield f"{where}: its folder has no place in LAYERS, in .ci/check_includes.py"
        return
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1):
        if (match := INCLUDE.match(line)) and (header := resolve(root, source, match[1])):
            used = folder_of(root, header)
            if used is None or (used != folder and DEPTHS[used] >= DEPTHS[folder]):
                yield f"{where}:{number}: {folder} may include only the folders above it, and includes {match[1]}"


def find_faults(root: Path) -> list[str]:
    root = root.resolve()
    sources = sorted(file for top in ("include", "src") for file in (root / top).rglob("*") if file.suffix in SUFFIXES)
    return [fault for source in sources for fault in faults_in(root, source)]


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1])) or 0)
