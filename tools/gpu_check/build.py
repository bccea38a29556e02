"""Builds Frit with only a C compiler, since CMake may be absent, and asks its doctor about the card."""

import hashlib
import json
import os
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_check.part import ROOT, Part

FLAGS = ["-std=c11", "-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-D_GNU_SOURCE", "-Iinclude", "-Isrc"]
LIBRARIES = ["-lm", "-lpthread", "-ldl"]
SECONDS = 300


def _digest(compiler: list[str]) -> str:
    """Of all that a build depends on. The times of files mean nothing in a tree that was copied."""
    digest = hashlib.sha1(repr(compiler).encode(), usedforsecurity=False)
    for path in sorted([*ROOT.glob("src/**/*.*"), *ROOT.glob("include/**/*.h"), *ROOT.glob("python/frit/*.py")]):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


def _succeeds(part: Part, command: list[str | Path]) -> bool:
    outcome = part.run(command, SECONDS)
    if outcome.status != 0:
        part.fail(f"to make {command[-1]}, the compiler {outcome.ending}")
    return outcome.status == 0


def ensure_built(part: Part) -> bool:
    """Any part may be the first on its machine, so each calls this."""
    if part.settings.build:
        return True
    version = re.findall(r"project\(frit VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
    # This build makes no libraries, so its command holds an empty archive.
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS, *shlex.split(os.environ.get("CFLAGS", ""))]
    compiler += [f'-DFRIT_VERSION="{version}"', f'-DFRIT_RUNTIME_ARCHIVE="{part.build / "empty.a"}"']
    stamp, digest = part.build / "digest", _digest(compiler)
    if stamp.exists() and stamp.read_text() == digest:
        return True
    shutil.rmtree(part.build, ignore_errors=True)
    package = shutil.copytree(ROOT / "python" / "frit", part.build / "python" / "frit")
    for folder in "bin", "objects", "python/jax_plugins":
        (part.build / folder).mkdir()
    (part.build / "python" / "jax_plugins" / "frit.py").write_text("from frit._jax import initialize\n")
    sources = sorted(path.relative_to(ROOT) for path in ROOT.glob("src/**/*.c") if path.parent.name != "macos")
    (part.build / "empty.a").touch()
    sources.append(part.build / "build_id.c")
    sources[-1].write_text(f'const char frit_build_id[] = "{digest}";\n')
    objects = {source: part.build / "objects" / f"{number}.o" for number, source in enumerate(sources)}
    core = [objects[source] for source in sources if not source.is_relative_to("src/cli")]
    with ThreadPoolExecutor(part.settings.jobs) as threads:
        compiled = list(threads.map(lambda s: _succeeds(part, [*compiler, "-c", s, "-o", objects[s]]), sources))
    is_built = (
        all(compiled)
        and _succeeds(part, [*compiler, *objects.values(), *LIBRARIES, "-o", part.frit])
        and _succeeds(part, [*compiler, "-shared", *core, *LIBRARIES, "-o", package / "libfrit.so"])
    )
    if is_built:
        stamp.write_text(digest)
    return is_built


def examine_card(part: Part) -> None:
    outcome = part.run([part.frit, "doctor", "--json"], SECONDS)
    reports = re.findall(r'^\{"findings".*\}$', outcome.output, re.MULTILINE)
    findings = json.loads(reports[-1])["findings"] if reports else []
    kind = part.settings.kind
    for finding in findings:
        if finding["name"].startswith((kind, "processor", "ISA", "threads", "cu", "NCCL", "JAX")):
            part.say(f"{finding['name']}: {finding['state']}, {finding['detail']}")
    if outcome.status != 0 or (f"{kind}:0", "ok") not in [(finding["name"], finding["state"]) for finding in findings]:
        part.fail(f"`frit doctor` did not find the machine and {kind}:0 in order; it {outcome.ending}")
