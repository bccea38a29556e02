"""Runs StableHLO's own test files through `frit check`, natively, interpreted, and against guard pages."""

import argparse
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

# The share of each folder's files that must pass. math/ is only reported: it asks for more accuracy than Frit promises.
FLOORS = {"testdata": 0.995, "interpret": 1.0, "math": 0.0}
MODES = {
    "native": {},
    "portable": {"FRIT_ISA": "portable"},
    "ends guarded": {"FRIT_GUARD": "end"},
    "starts guarded": {"FRIT_GUARD": "start"},
}


def unpack(archive: Path, scratch: Path) -> dict[str, list[Path]]:
    """Returns the files to run, by folder."""
    files: dict[str, list[Path]] = {folder: [] for folder in FLOORS}
    with tarfile.open(archive) as tar:
        for member in tar:
            name = Path(member.name)
            if name.parent.name in FLOORS and name.suffix == ".mlir" and (source := tar.extractfile(member)):
                folder = name.parent.name
                (scratch / folder).mkdir(exist_ok=True)
                (scratch / folder / name.name).write_bytes(source.read())
                files[folder].append(scratch / folder / name.name)
    return files


def reaches_floor(frit: Path, mode: str, folder: str, files: list[Path]) -> bool:
    environment = {**os.environ, "FRIT_ISA": "", "FRIT_GUARD": "", **MODES[mode]}  # Empty counts as unset.
    result = subprocess.run(
        [frit, "check", *files], env=environment, stdout=subprocess.PIPE, text=True, errors="replace", check=False
    )
    print(result.stdout, end="")
    summary = re.search(r"^(\d+) passed, \d+ failed\s*\Z", result.stdout, re.MULTILINE)
    if summary is None or result.returncode not in (0, 1):
        print(f"{folder}, {mode}: FAILED, as `frit check` did not finish (exit status {result.returncode})", flush=True)
        return False
    reached = int(summary[1]) >= FLOORS[folder] * len(files)
    verdict = "" if reached else ": FAILED"
    print(f"{folder}, {mode}: {summary[1]} of {len(files)}, with a floor of {FLOORS[folder]:.1%}{verdict}", flush=True)
    return reached


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frit", type=Path, help="the program")
    parser.add_argument("archive", type=Path, help="a tar file with the folders " + ", ".join(FLOORS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = unpack(arguments.archive, Path(scratch))
        except (OSError, EOFError, tarfile.TarError) as error:
            sys.exit(f"cannot unpack the cases: {error}\nName their archive, as in: make conformance CASES=FILE")
        if empty := [folder for folder in FLOORS if not files[folder]]:
            sys.exit(f"{arguments.archive} has no .mlir files in {', '.join(empty)}")
        verdicts = [reaches_floor(arguments.frit, mode, folder, files[folder]) for mode in MODES for folder in FLOORS]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
