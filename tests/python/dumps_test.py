"""FRIT_DUMP, FRIT_PROFILE and the names for perf."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from command import PROGRAM, hostile_program, identity, refusal, report, succeed

HOSTILE = b'../a"b\\N</script>&amp;{|}\n\x1b\xff\xc3\xa9'
CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.mlir"))
PROGRAMS = """
    def body(x, _):
        return jax.lax.cond(x.sum() > 0, lambda: jnp.tanh(x @ x), lambda: jnp.sort(x)), x[0]

    @jax.jit
    def looping(x):
        return jax.lax.scan(body, x, length=3)

    looping(np.ones((512, 512), "f4"))[0].block_until_ready()
"""


def render(dot_file):
    """The lines of text in Graphviz's picture."""
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    done = subprocess.run(["dot", "-Tsvg", dot_file], capture_output=True, timeout=120, check=True)
    assert not done.stderr
    return [element.text for element in ElementTree.fromstring(done.stdout).findall(".//{*}text")]


def test_a_dump_from_jax_has_every_stage_and_each_reads_back(run_script, tmp_path):
    run_script(PROGRAMS, FRIT_DUMP=str(tmp_path / "new" / "folder"))
    (folder,) = (tmp_path / "new" / "folder").glob("*-jit_looping")
    stages = sorted(folder.glob("[0-9][0-9]-*"))
    assert [stage.name for stage in stages[:3]] == ["00-source.mlirbc", "01-import.mlir", "02-normalize.mlir"]
    assert len({succeed("run", stage, "--random") for stage in (stages[0], stages[1], stages[-1])}) == 1
    labels = render(folder / "plan.dot")
    assert {"jit_looping", "while", "case", "f32[512,512]"} <= set(labels)
    assert sum(label.startswith("#") for label in labels) == len(
        re.findall(r"(?m)^ *\d+: ", (folder / "image.txt").read_text())
    )
    assert re.match(r"// Run by #\d+(.*\n)+kernel of \d+ lanes", (folder / "kernels" / "k0.txt").read_text())
    assert "jit_looping" in (folder / "report.html").read_text(encoding="utf-8")


def test_graphviz_renders_the_dump_of_every_case(tmp_path):
    for case in CASES:
        report("compile", case, "-o", tmp_path / "saved", "--dump", tmp_path / "dumps")
    pictures = sorted(tmp_path.glob("dumps/*/plan.dot"))
    assert [int(picture.parent.name[:4]) for picture in pictures] == list(range(1, len(CASES) + 1))
    assert all(render(picture) for picture in pictures)


def test_the_dumped_machine_code_disassembles_as_its_listing_says(tmp_path):
    succeed("run", "-", "--random", "--dump", tmp_path, text=hostile_program(b"f"))
    kernels = tmp_path / "0001-f" / "kernels"
    if not shutil.which("objdump") or not (kernels / "k0.bin").exists():
        pytest.skip("there is no objdump, or no machine code")
    command = (kernels / "k0.txt").read_text().splitlines()[1].removeprefix("// ").split()
    listing = subprocess.run(command, cwd=kernels, capture_output=True, text=True, check=True).stdout
    assert "ret" in listing
    assert "(bad)" not in listing


def test_names_stay_text(tmp_path):
    settings = {"text": hostile_program(HOSTILE), "FRIT_DUMP": tmp_path / "dumps", "FRIT_PROFILE": tmp_path / "p.json"}
    assert "\x1b" not in succeed("explain", "-", "--no-run", **settings)
    assert report("explain", "-", "--no-run", **settings)["name"] == HOSTILE.decode(errors="replace")
    printable = '../a"b\\N</script>&amp;{|}???é'
    assert f"compile {printable}" in [event["name"] for event in json.loads((tmp_path / "p.json").read_bytes())]
    folders = list((tmp_path / "dumps").iterdir())
    assert [re.fullmatch(r"000\d-[\w-]+", folder.name) is not None for folder in folders] == [True, True]
    assert printable in render(folders[0] / "plan.dot")


def test_a_report_quotes_only_source_code(tmp_path):
    for name, quoted in (("model.py", "text"), ("notes.txt", "")):
        (tmp_path / name).write_text("  text\r\n")
        assert (
            report("explain", "-", "--no-run", text=hostile_program(bytes(tmp_path / name)))["lines"][0]["text"]
            == quoted
        )


def test_what_cannot_be_written_is_an_error(run_script, tmp_path):
    (tmp_path / "file").touch()
    run, beneath = ("run", "-", "--random"), tmp_path / "file" / "x"
    assert f"cannot make the folder {beneath}: Not a directory" in refusal(
        *run, text=identity("f32"), FRIT_DUMP=beneath
    )
    assert f"cannot write the profile {beneath}" in refusal(*run, text=identity("f32"), FRIT_PROFILE=beneath)
    done = run_script("jnp.ones(3) + 1", check=False, FRIT_DUMP=str(beneath))
    assert done.returncode == 1
    assert "cannot make the folder" in done.stderr


def test_a_profile_is_whole_even_if_the_process_dies(run_script, tmp_path):
    script = f"""{PROGRAMS}
    import os, subprocess
    for _ in range(20):
        looping(np.ones((512, 512), "f4"))[0].block_until_ready()
    subprocess.run([{PROGRAM!r}, "run", "-", "--random"], input={identity("f32")!r}, text=True, check=True)
    os._exit(0)
    """
    run_script(script, FRIT_PROFILE=str(tmp_path / "p.json"), FRIT_THREADS="2")
    events = json.loads((tmp_path / "p.json").read_text())
    spans = {
        kind: [event for event in events if event.get("cat") == kind] for kind in ("compile", "stage", "run", "kernel")
    }
    assert "compile jit_looping" in [span["name"] for span in spans["compile"]]
    assert [span["name"] for span in spans["run"]].count("jit_looping") == 21
    for inner, outer in (("stage", "compile"), ("kernel", "run")):
        for span in spans[inner]:
            assert any(
                o["ts"] <= span["ts"] and span["ts"] + span["dur"] <= o["ts"] + o["dur"] + 0.01 for o in spans[outer]
            )
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    products = [threads[span["tid"]] for span in spans["kernel"] if "dot_general" in span["name"]]
    assert (products.count("caller"), set(products)) == (63, {"caller", "worker"})
    for counter in ("arrays in use", "memory of running programs", "resident memory of the process"):
        assert max(event["args"]["bytes"] for event in events if event["name"] == counter) > 2 << 20
    (childs,) = tmp_path.glob("p.*.json")
    assert {event["pid"] for event in json.loads(childs.read_text())} == {int(childs.name.split(".")[1])}


@pytest.mark.parametrize(("flags", "is_written"), [(["--perf-map"], True), ([], False)])
def test_perf_gets_the_kernels_names_only_if_asked(flags, is_written):
    with subprocess.Popen(
        [PROGRAM, "run", "-", "--random", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        names = Path(f"/tmp/perf-{process.pid}.map")
        process.communicate(hostile_program(b"f.py").encode())
    assert (process.returncode, names.exists()) == (0, is_written)
    if is_written:
        text = names.read_text()
        names.unlink()
        assert re.fullmatch(r"[0-9a-f]+ [0-9a-f]+ frit f.py k0 #0 tanh f.py:1\n", text)
