"""`python -m frit`, against `python` itself. tests/frameworks has what it does to TensorFlow."""

import os
import subprocess
import sys

import pytest

STATE = """
import atexit, pickle, sys
class Own: pass
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
print(sys.argv, sys.path, __name__, sorted(globals()), globals().get("__file__"), __spec__ and __spec__.name)
print({"tensorflow", "jax", "numpy"} & set(sys.modules))
"""
NEITHER = "frit: nothing ran on Frit: the script imported neither TensorFlow nor JAX\n"


def python(folder, *arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["app/__main__.py", "-m", "two words"], "sys.exit(3)"),
        (["app/__main__.py"], "def fail(): 1 / 0\nfail()"),
        (["app/__main__.py"], "def ("),
        (["app", "--help"], "raise KeyboardInterrupt"),
        (["-m", "app", "x"], "sys.exit('a message')"),
        (["-c", STATE + "1 / 0", "x"], ""),
    ],
)
def test_a_program_cannot_tell_the_launcher_from_python(tmp_path, arguments, ending):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(STATE + ending)
    code, output, errors = python(tmp_path, *arguments)
    assert python(tmp_path, "-m", "frit", *arguments) == (code, output, errors + NEITHER)


def test_a_missing_script_and_no_script(tmp_path):
    assert python(tmp_path, "-m", "frit", "absent.py") == python(tmp_path, "absent.py")
    code, _, errors = python(tmp_path, "-m", "frit")
    assert (code, errors[:22]) == (2, "usage: python -m frit ")


def test_tensorflow_is_enabled_once_it_is_imported_even_in_a_spawned_child(tmp_path):
    """Stand-ins take the place of TensorFlow and of Frit's module for it."""
    (tmp_path / "tensorflow.py").write_text("""
import sys, types
sys.modules["frit.tensorflow"] = types.SimpleNamespace(enable=lambda: print("enabled", flush=True))
""")
    (tmp_path / "script.py").write_text("""
import importlib.util, multiprocessing
def work():
    importlib.util.find_spec("tensorflow")
    print("importing", flush=True)
    import tensorflow
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=work)
    child.start()
    child.join()
    work()
""")
    code, output, errors = python(tmp_path, "-m", "frit", "script.py")
    assert (code, output.split(), errors.count("\n")) == (0, ["importing", "enabled"] * 2, 1)
    assert python(tmp_path, "-m", "frit", "script.py", FRIT_OFF="1")[1:] == (
        "importing\n" * 2,
        "frit: nothing ran on Frit: FRIT_OFF is set\n",
    )


def test_it_counts_what_jax_runs(tmp_path):
    script = "import jax; f = jax.jit(lambda x: x + 1); print(f(1), f(2))"
    assert python(tmp_path, "-m", "frit", "-c", script) == (0, "2 3\n", "frit: 1 program ran on Frit, in 2 calls\n")
