"""Checks two boundaries in the C sources: only base/os/ knows the system, and only backends/ knows a back end."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SUFFIXES = {".c", ".h", ".def", ".inc"}
TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | '(?:\\.|[^'\\\n])+'
      | \#[ \t]*include[ \t]*(?P<include>["<][^">\n]+[">])
      | (?P<string>"(?:\\.|[^"\\\n])*")
      | (?P<name>[A-Za-z_]\w*)""",
    re.DOTALL | re.VERBOSE,
)

# Outside base/os/, the C library is used as both Linux and macOS have it, and where they behave alike.
SYSTEM = {
    "include": re.compile(
        r"<(linux/.*|asm/.*|gnu/.*|malloc|link|elf|endian|byteswap|execinfo|features|mntent|error"
        r"|semaphore|(mach|mach-o|malloc|libkern|dispatch|os)/.*|libproc|crt_externs"
        r"|sys/(?!(file|stat|time|types|wait)\.h>).*)(\.h)?>"
    ),
    "string": re.compile(r'"/(proc|sys|System)[/"].*'),
    "name": re.compile(
        r"""m(map|unmap|remap|protect|advise|incore) | MADV_\w+ | memfd_create | malloc_(trim|usable_size) | mallopt
          | syscall | SYS_\w+ | futex | gettid | (arch_)?prctl | getauxval | sysconf | get_nprocs | getrandom
          | sched_(getaffinity|setaffinity|getcpu) | cpu_set_t | \w+_np | PTHREAD_\w+_NP | sem_clockwait
          | pthread_\w+_clock(wait|lock) | CLOCK_(BOOTTIME|\w+_COARSE|MONOTONIC_RAW)
          | dl(addr|info|mopen|vsym|_iterate_phdr) | RTLD_(NOLOAD|NODELETE|DEEPBIND|NEXT)
          | on_exit | secure_getenv | program_invocation_\w+ | pipe2 | dup3 | accept4 | renameat2 | fallocate
          | O_(PATH|TMPFILE|DIRECT|NOATIME) | memrchr | rawmemchr | mempcpy | strchrnul | strverscmp | qsort_r
          | fopencookie | __linux__ | __GLIBC__ | __APPLE__ | sysctl\w* | environ | getentropy | setjmp | longjmp
          | sem_\w+ | pthread_(create|condattr_setclock|barrier\w+|spin\w+) | CLOCK_(MONOTONIC|UPTIME\w*)""",
        re.VERBOSE,
    ),
}

# The words of a name or an include, in lower case, that name a back end.
BACK_ENDS = {"gpu", "gpus", "card", "cards", "cuda", "opencl", "cublas", "cudnn", "nccl", "nvrtc", "jit"}
# The only headers of backends/ that shared code may include.
INTERFACE = {'"backends/target.h"', '"backends/codegen.h"'}
# The files that may name a back end all the same, and why.
EXCEPTIONS = {
    "src/base/options.h": "FRIT_DEVICES names the back ends, and the options hold what it said",
    "src/base/options.c": "it parses FRIT_DEVICES",
    "src/base/os/macos/code_pages.c": "macOS's own names for executable pages speak of a JIT",
    "src/cli/doctor_gpus.c": "the doctor examines each GPU driver and library, even those that are not chosen",
    "src/report/report.h": "reports list the CPU's kernels, which every target has, with their machine code",
}


class Token(NamedTuple):
    line: int
    kind: str
    text: str


def tokens_of(source: str) -> Iterator[Token]:
    """Yields the includes, the strings and the names, and skips the comments."""
    line, position = 1, 0
    for match in TOKEN.finditer(source):
        if kind := match.lastgroup:
            line += source.count("\n", position, match.start())
            position = match.start()
            yield Token(line, kind, match[kind])


def names_back_end(token: Token) -> bool:
    if token.kind == "include" and token.text.startswith('"backends/'):
        return token.text not in INTERFACE
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", token.text)
    return token.kind != "string" and any(word.lower() in BACK_ENDS for word in words)


def faults_in(path: str, source: str) -> Iterator[str]:
    is_shared = not path.startswith("src/backends/") and path not in EXCEPTIONS
    for token in tokens_of(source):
        where = f"{path}:{token.line}: {token.text}"
        if not path.startswith("src/base/os/") and SYSTEM[token.kind].fullmatch(token.text):
            yield f"{where} is particular to a system, so it belongs in src/base/os"
        if is_shared and names_back_end(token):
            yield f"{where} names a back end in shared code; ask the target or the driver instead"


def find_faults(root: Path) -> list[str]:
    sources = sorted(file for file in (root / "src").rglob("*") if file.suffix in SUFFIXES)
    return [
        fault for file in sources for fault in faults_in(file.relative_to(root).as_posix(), file.read_text("utf-8"))
    ]


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1])) or 0)
