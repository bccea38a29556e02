"""Runs StableHLO's own test files on the card, by themselves or under compute-sanitizer. Each must get a verdict."""

import contextlib
import json
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_conformance import unpack
from gpu_check.part import Part

# They fail on the CPU too. docs/compatibility.md gives the causes.
KNOWN_FAILURES = {
    "testdata/conv_general_dilated_float32_2_3_9_float32_12_1_3",
    "testdata/cosh_float32_20_20_chlo",
    "testdata/cumsum_bfloat16_8_9",
    "testdata/random_gamma_float64_3_chlo",
    "testdata/sinh_float32_20_20_chlo",
}
BATCH = 40
BATCH_SECONDS = 180
NAMED_AT_MOST = 20  # The log has the rest.
# The cases whose kernels use local memory, where work-items can race.
SHARES_MEMORY = re.compile(r"reduce|cum|argm|dot|conv_")
SANITIZED_SHARE = 8  # It is slow, so it gets one case in this many.

Verdicts = dict[Path, str | None]  # The error of each case, or None if it passed.


@dataclass(frozen=True)
class Runner:
    """A way to run `frit check`: under a tool, whose output must then hold `clean`."""

    title: str
    tool: Sequence[str] = ()
    clean: str = ""


def _name(case: Path) -> str:
    return f"{case.parent.name}/{case.stem}"


def _read_verdicts(output: str, status: int | None, batch: list[Path]) -> Verdicts:
    """Empty unless the report, the exit status and the batch all agree."""
    try:
        report = json.loads(re.findall(r'^\{"passed".*', output, re.MULTILINE)[-1])
        errors = {Path(failure["file"]): str(failure["error"]) for failure in report["failures"]}
        counts = (report["passed"], report["failed"], status)
    except (IndexError, KeyError, ValueError):
        return {}
    agrees = counts == (len(batch) - len(errors), len(errors), int(bool(errors))) and set(errors) <= set(batch)
    return {case: errors.get(case) for case in batch} if agrees else {}


def _run_batch(part: Part, runner: Runner, batch: list[Path]) -> Verdicts:
    without_tf32 = {"NVIDIA_TF32_OVERRIDE": "0"}  # The cases' tolerances are those of f32.
    outcome = part.run([*runner.tool, part.frit, "check", "--json", *batch], BATCH_SECONDS, without_tf32)
    verdicts = _read_verdicts(outcome.output, outcome.status, batch)
    subject = f"{runner.title}: {_name(batch[0])}" + (f" with {len(batch) - 1} more" if batch[1:] else "")
    if not verdicts and outcome.has_started:
        part.fail(f"{subject} gave no verdict; the command {outcome.ending}")
    elif verdicts and runner.clean not in outcome.output:
        part.fail(f"{subject} did not get a clean report")
    return verdicts


def _fail_by_name(part: Part, complaints: list[str]) -> None:
    for complaint in complaints[:NAMED_AT_MOST]:
        part.fail(complaint)
    if rest := complaints[NAMED_AT_MOST:]:
        part.log("\n".join(rest))
        part.fail(f"{len(rest)} more cases, which the log names")


def _run_cases(part: Part, runner: Runner, cases: list[Path]) -> None:
    """A batch with no verdict is a failure in itself. Its cases then run one by one, to find which is to blame."""
    verdicts: Verdicts = {}
    for size in BATCH, 1:
        left = [case for case in cases if case not in verdicts]
        batches = [left[start : start + size] for start in range(0, len(left), size)]
        with ThreadPoolExecutor(part.settings.jobs) as threads:
            for found in threads.map(lambda batch: _run_batch(part, runner, batch), batches):
                verdicts |= found
    errors = {_name(case): error for case, error in verdicts.items() if error is not None}
    known = sorted(KNOWN_FAILURES & set(errors))
    missing = [_name(case) for case in cases if case not in verdicts]
    _fail_by_name(part, [f"{name}: {error[:300]}" for name, error in errors.items() if name not in known])
    _fail_by_name(part, [f"{name} has no verdict" for name in missing])
    part.say(
        f"{runner.title}: of {len(cases)} cases, {len(verdicts) - len(errors)} passed, {len(errors) - len(known)} "
        f"failed, {len(missing)} have no verdict, and {len(known)} are known failures"
    )
    for name in known:
        part.say(f"  known failure: {name}")


@contextlib.contextmanager
def _unpacked_cases(part: Part) -> Iterator[list[Path]]:
    """If the archive lacks them, the part fails and the list is empty."""
    archive, cases = part.settings.cases, []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = unpack(archive, Path(scratch))
        except (OSError, EOFError, tarfile.TarError) as error:
            part.fail(f"cannot unpack the conformance cases: {error}. Name their archive with CASES")
        else:
            if files["testdata"] and files["interpret"]:
                cases = sorted(files["testdata"] + files["interpret"])[:: part.settings.every]
            else:
                part.fail(f"{archive} lacks the cases of testdata/ or of interpret/")
        yield cases


def check_conformance(part: Part) -> None:
    with _unpacked_cases(part) as cases:
        if cases:
            _run_cases(part, Runner("Conformance"), cases)


def check_with_sanitizer(part: Part) -> None:
    """Only Frit's own kernels are checked. A call that a library refuses is no error, since Frit has others to try."""
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
    if part.settings.kind != "cuda" or not sanitizer:
        part.skip("it needs CUDA and compute-sanitizer")
        return
    with _unpacked_cases(part) as cases:
        sound = [case for case in cases if _name(case) not in KNOWN_FAILURES]
        racy = [case for case in sound if SHARES_MEMORY.search(case.name)]
        for tool, chosen, clean in [
            ("memcheck", sound, "ERROR SUMMARY: 0 errors"),
            ("racecheck", racy, "RACECHECK SUMMARY: 0 hazards"),
        ]:
            command = [sanitizer, "--tool", tool, "--report-api-errors", "no", "--kernel-name", "regex=^k[0-9]+$"]
            if chosen:
                _run_cases(part, Runner(tool, command, clean), chosen[::SANITIZED_SHARE])
