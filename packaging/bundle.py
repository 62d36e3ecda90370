"""Gives an installed gpu-testd private copies of the shared libraries that it needs beyond glibc, with their licences.

Programs find the copies by a path relative to themselves, so no variable has to carry them, and none reaches a child.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HOST_LIBRARIES = re.compile(r"(libc|libm|libdl|librt|libanl|libpthread|libresolv|libutil|libcuda|ld-linux.*)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_libraries(program: Path) -> dict[str, Path]:
    """All that the loader would load for it, by the names that it asks for."""
    found = re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", output_of("ldd", program), re.MULTILINE)
    needed = {name: Path(path) for name, path in found if not HOST_LIBRARIES.match(Path(name).name)}
    if missing := [name for name, path in needed.items() if not path.is_absolute()]:
        sys.exit(f"{program} needs {', '.join(missing)}, which the loader does not find")
    return needed


def find_capstone(libraries: dict[str, Path]) -> dict[str, Path]:
    """The driver loads it only when it needs it, from where its other libraries lie."""
    folders = {path.parent for path in libraries.values()}
    found = {path.name: path.resolve() for folder in folders for path in folder.glob("libcapstone.so.[0-9]")}
    return found or sys.exit("Capstone's library does not lie beside the others")


def conda_notice(library: Path, environment: Path) -> tuple[str, str]:
    for path in (environment / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if str(library.relative_to(environment)) in record["files"]:
            texts = [environment / file for file in record["files"] if file.startswith("share/licenses/")]
            texts += sorted(Path(record["link"]["source"], "info/licenses").rglob("*"))
            head = f"{record['name']} {record['version']}, conda-forge's build {record['build']}: {record['license']}\n"
            return record["name"], "\n".join([head, *(text.read_text() for text in texts if text.is_file())])
    sys.exit(f"no package of {environment} holds {library}")


def debian_notice(library: Path) -> tuple[str, str]:
    package = output_of("dpkg-query", "--search", f"*/{library.name}").partition(":")[0]
    return package, Path("/usr/share/doc", package, "copyright").read_text()


def use_host_certificates(copy: Path, environment: Path) -> None:
    """conda writes its own folder into OpenSSL as the place of the trusted certificates, and another host has none."""
    host = b"/etc/ssl"
    pattern = re.escape(bytes(environment / "ssl")) + rb"([^\0]*)"
    copy.write_bytes(re.sub(pattern, lambda old: (host + old[1]).ljust(len(old[0]), b"\0"), copy.read_bytes()))


def search_beside(file: Path, folder: Path) -> None:
    output_of("patchelf", "--remove-rpath", file)
    if any(not HOST_LIBRARIES.match(name) for name in output_of("patchelf", "--print-needed", file).split()):
        relative = os.path.relpath(folder, file.parent)
        output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{relative}", file)


def copy_library(source: Path, copy: Path, notices: Path) -> None:
    copy.unlink(missing_ok=True)
    shutil.copyfile(source, copy)
    output_of("strip", "--strip-unneeded", copy)
    environment = next((folder for folder in source.parents if (folder / "conda-meta").is_dir()), None)
    if environment and copy.name.startswith("libcrypto."):
        use_host_certificates(copy, environment)
    search_beside(copy, copy.parent)
    package, text = conda_notice(source, environment) if environment else debian_notice(source)
    notices.mkdir(parents=True, exist_ok=True)
    (notices / f"{package}.txt").write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", nargs="?", type=Path, default=os.environ.get("MESON_INSTALL_DESTDIR_PREFIX"))
    parser.add_argument("programs", nargs="*", type=Path, help="others that are to use the same copies")
    arguments = parser.parse_args()
    # Under sudo, PATH has lost the environment that holds patchelf and strip.
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)

    prefix = arguments.prefix.resolve()
    private = prefix / "lib/gpu-testd"
    own = [prefix / "bin/gpu-testd", *private.glob("*gpu-testd*")]
    programs = [path for path in own + arguments.programs if path.is_file() and is_elf(path)]
    libraries = {name: path.resolve() for program in programs for name, path in needed_libraries(program).items()}
    libraries.update(find_capstone(libraries))
    for name, source in libraries.items():
        if source != private / name:
            copy_library(source, private / name, prefix / "share/doc/gpu-testd/licences")
    for program in programs:
        search_beside(program, private)


if __name__ == "__main__":
    main()
