"""Runs clang-tidy once on each of the project's sources in a build folder, CUDA sources too."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def toolchain_flags(compiler: str) -> list[str]:
    """Makes clang read the standard library that the build's own compiler does."""
    search = subprocess.run([compiler, "-xc++", "-E", "-v", os.devnull], capture_output=True, text=True, check=True)
    folders = search.stderr.partition("<...> search starts here:")[2].partition("End of search list")[0].split()
    library = [f"-stdlib++-isystem{folder}" for folder in folders if "c++" in folder]
    system = [f"-idirafter{folder}" for folder in folders if "/lib/gcc/" not in os.path.realpath(folder)]
    return ["-nostdlibinc", *library, *system]


def cuda_flags(nvcc: str, stand_ins: Path) -> list[str]:
    steps = subprocess.run([nvcc, "--dryrun", "-c", "any.cu"], capture_output=True, text=True, check=True).stderr
    toolkit = steps.partition("#$ TOP=")[2].split()[0]
    # clang includes this header of cuRAND's, which nothing here uses.
    stand_ins.mkdir(exist_ok=True)
    (stand_ins / "curand_mtgp32_kernel.h").touch()
    flags = ["-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"]
    folders = [f"-isystem{toolkit}/include{folder}" for folder in ("", "/cccl")]
    return [*flags, f"--cuda-path={toolkit}", *folders, f"-idirafter{stand_ins}"]


def source_flags(words: list[str]) -> list[str]:
    """The flags that change what a source means, which nvcc and GCC spell alike."""
    kept = ("-I", "-D", "-U", "-std=", "-isystem", "-fno-exceptions")
    return [word for before, word in pairwise(words) if word.startswith(kept) or before == "-isystem"]


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        is_combined = source.name.endswith("-unity0.cpp") and "subprojects" not in source.parts
        if is_combined or any(source.is_relative_to(ROOT / folder) for folder in ("driver", "kernels", "tests")):
            commands.setdefault(source, shlex.split(entry["command"]))
    # clang-tidy looks for its settings above a source, and a combined source lies in the build folder.
    for settings in (".clang-tidy", "tests/.clang-tidy"):
        if (build / settings).parent.is_dir():
            shutil.copy(ROOT / settings, build / settings)
    # Meson puts ccache before a compiler wherever it finds one.
    compilers = {source.suffix: words[words[0].endswith("ccache")] for source, words in commands.items()}
    flags = {".cpp": toolchain_flags(compilers[".cpp"])}
    if ".cu" in compilers:
        flags[".cu"] = cuda_flags(compilers[".cu"], build / "lint-stand-ins") + flags[".cpp"]

    def check(source: Path) -> bool:
        command = ["clang-tidy", "--quiet", str(source), "--", *source_flags(commands[source]), *flags[source.suffix]]
        result = subprocess.run(command, cwd=build, capture_output=True, text=True)
        print(result.stdout + (result.stderr if result.returncode and not result.stdout else ""), end="", flush=True)
        return result.returncode == 0

    chosen = [source for source in commands if all(word in str(source) for word in sys.argv[2:])]
    # The slowest go first, so that none is left running by itself at the end.
    chosen.sort(key=lambda source: "unity" not in source.name)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return int(not all(list(pool.map(check, chosen))))


if __name__ == "__main__":
    sys.exit(main())
