"""The files of arrays that `frit run` reads and writes, against NumPy's own."""

import io
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
from command import frit, identity, refusal, report, succeed

TYPES = {"?": "i1", "i1": "i8", "i2": "i16", "i4": "i32", "i8": "i64", "u1": "ui8", "u2": "ui16", "u4": "ui32"}
TYPES |= {"u8": "ui64", "f2": "f16", "f4": "f32", "f8": "f64", "c8": "complex<f32>", "c16": "complex<f64>"}
MATRIX = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def values(*files, types=("2x3xf32",)):
    return [result["values"] for result in report("run", "-", *files, text=identity(*types))["results"]]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_every_type_passes_through(tmp_path, version, order, byte_order):
    numbers = np.arange(24).reshape(2, 3, 4) * 5
    arrays = [(numbers * (1 - 2j if code[0] == "c" else 1)).astype(byte_order + code, order) for code in TYPES]
    for i, array in enumerate(arrays):
        (tmp_path / f"{i}.npy").write_bytes(npy(array, version))
    program = identity(*(f"2x3x4x{name}" for name in TYPES.values()))
    succeed("run", "-", *(f"{i}.npy" for i in range(len(arrays))), "-o", "out.npz", text=program)
    assert zipfile.ZipFile("out.npz").testzip() is None
    for result, array, code in zip(np.load("out.npz").values(), arrays, TYPES, strict=True):
        np.testing.assert_array_equal(result, array.astype(code), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_arrays_in_the_order_of_saving(save):
    large = np.random.default_rng(0).integers(0, 9, 300_000, "i4")
    save("in.npz", z=np.float32(1.5), a=np.zeros((0, 3), "f4"), m=large)
    np.save("last.npy", MATRIX)
    found = values("in.npz", "last.npy", types=("f32", "0x3xf32", "300000xi32", "2x3xf32"))
    assert found == [1.5, [], large.tolist(), MATRIX.tolist()]


def test_an_archive_that_was_zipped_again_keeps_its_numbering():
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"inputs"
        archive.mkdir("inputs")
        for name in sorted(map(str, range(12))):
            archive.writestr(f"inputs/arr_{name}.npy", npy(np.int32(name)))
            archive.writestr(f"__MACOSX/inputs/._arr_{name}.npy", b"\0\5\26\7")
    assert values("in.zip", types=["i32"] * 12) == list(range(12))


def test_an_archive_with_the_parameters_names_goes_by_them():
    program = identity("i32", "i32").replace(", %x1:", ' loc("weights"), %x1:').replace(") ->", ' loc("bias")) ->')
    np.savez("in.npz", bias=np.int32(2), weights=np.int32(1))
    assert [result["values"] for result in report("run", "-", "in.npz", text=program)["results"]] == [1, 2]
    np.savez("in.npz", bias=np.float64(2), weights=np.int32(1))
    assert "argument 1 (bias) should be i32[], but 'bias' in in.npz is f64[]" in refusal(
        "run", "-", "in.npz", text=program
    )


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }",
        '{"shape":(2,3,),"fortran_order":False,"descr":"<f4"}',
        "{ 'fortran_order' : False , 'descr' : '=f4' , 'shape' : ( 2 , 3 ) }\n",
    ],
)
def test_other_writers_headers(tmp_path, header):
    (tmp_path / "x.npy").write_bytes(
        b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + MATRIX.tobytes()
    )
    assert values("x.npy") == [MATRIX.tolist()]


def test_types_that_numpy_lacks_travel_as_bytes():
    halves, fives = np.array([1.5, -300], ml_dtypes.bfloat16), np.array([0.25], ml_dtypes.float8_e5m2)
    np.savez("in.npz", halves, fives, np.array([-3, 7], ml_dtypes.int4))
    types = ("2xbf16", "1xf8E5M2", "2xi4")
    assert values("in.npz", types=types) == [[1.5, -300], [0.25], [-3, 7]]
    succeed("run", "-", "in.npz", "-o", "out.npz", text=identity(*types))
    assert np.load("out.npz")["arr_0"].view(ml_dtypes.bfloat16).tolist() == [1.5, -300]


def test_arrays_pass_through_pipes(tmp_path):
    (tmp_path / "two.mlir").write_text(identity("2x3xf32", "i1"))
    piped = succeed("run", "two.mlir", "-", "-o", "-", text=npy(MATRIX) + npy(np.uint8(2).view("?")))
    assert [x.tobytes() for x in np.load(io.BytesIO(piped)).values()] == [MATRIX.tobytes(), b"\1"]


def test_one_result_may_go_to_an_npy_file():
    np.save("x.npy", MATRIX)
    succeed("run", "-", "x.npy", "-o", "y.npy", text=identity("2x3xf32"))
    np.testing.assert_array_equal(np.load("y.npy"), MATRIX, strict=True)
    assert "has 2 results" in refusal("run", "-", "--random", "-o", "y.npy", text=identity("f32", "f32"))


def test_results_print_with_the_digits_that_read_back():
    np.savez(
        "in.npz", np.float32([[0.1, np.nan], [-np.inf, 100]]), np.arange(1000, dtype="u8"), np.complex128(1 / 3 - 2j)
    )
    types = ("2x2xf32", "1000xui64", "complex<f64>")
    assert succeed("run", "-", "in.npz", text=identity(*types)) == (
        "result 0: f32[2,2]\n[[0.1, nan],\n [-inf, 100.0]]\n"
        "result 1: ui64[1000]\n[0, 1, 2, ..., 997, 998, 999]\n"
        "result 2: complex<f64>[]\n(0.3333333333333333, -2.0)\n"
    )
    assert values("in.npz", types=types) == [[[0.1, "nan"], ["-inf", 100]], list(range(1000)), [1 / 3, -2]]


def test_random_arguments_repeat_and_fill_what_the_files_leave():
    np.save("x.npy", MATRIX)
    types = ("2x3xf32", "999xf32", "999xi32", "99xi1", "99xi2")
    given, floats, integers, bools, tiny = first = values("x.npy", "--random", types=types)
    assert first == values("x.npy", "--random", types=types)
    assert (given, set(integers), set(bools), set(tiny)) == (MATRIX.tolist(), set(range(10)), {False, True}, {0, 1})
    assert 0 <= min(floats) < 0.01 < 0.99 < max(floats) < 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(MATRIX.T), "argument 0 should be f32[2,3], but x.npy is f32[3,2]"),
        (npy(MATRIX.astype("f8")), "argument 0 should be f32[2,3], but x.npy is f64[2,3]; convert it with astype"),
        (npy(MATRIX) * 2, "takes 1 argument, but got 2, and x.npy is the first too many"),
        (b"PK\5\6" + bytes(18), "takes 1 argument, but got 0: argument 0 should be f32[2,3]"),
        (npy({"w": 1}), "pickled Python objects"),
        (npy(["a"]), "its type is '<U1'"),
        (npy(np.zeros(2, [("a", "f4")])), "its type is a record"),
        (npy(MATRIX)[:-1], "a f32[2,3] has 24 bytes, but there are 23"),
        (npy(MATRIX) + b"\n", "has 1 byte more than its header says"),
        (b"\x93NUMPY\4" + npy(MATRIX)[7:], "version 4"),
        (b"1,2,3\n4,5,6\n", "x.npy is not in the .npy or .npz format"),
        (b"", "x.npy is empty"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_wrong_input_is_named(tmp_path, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    assert message in refusal("run", "-", "x.npy", text=identity("2x3xf32"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused_or_read_rightly(tmp_path, save):
    save("in.npz", MATRIX)
    whole, program = (tmp_path / "in.npz").read_bytes(), identity("2x3xf32")
    right = succeed("run", "-", "in.npz", text=program)
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            (tmp_path / "in.npz").write_bytes(damaged)
            done = frit("run", "-", "in.npz", text=program)
            assert (done.returncode, done.stdout, done.stderr[:5]) in [(0, right, ""), (1, "", "frit:")]


def test_without_zlib_only_a_compressed_archive_is_refused(tmp_path):
    (tmp_path / "libz.so.1").touch()
    np.savez("plain.npz", MATRIX)
    np.savez_compressed("packed.npz", MATRIX)
    settings = {"text": identity("2x3xf32"), "LD_LIBRARY_PATH": tmp_path}
    succeed("run", "-", "plain.npz", "-o", "out.npz", **settings)
    assert "install zlib" in refusal("run", "-", "packed.npz", **settings)
