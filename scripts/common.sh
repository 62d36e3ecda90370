# shellcheck shell=bash
# Shared by the scripts: where things are, and which set-up route is in use.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${GPU_TESTD_BUILD:-$root/build}
prefix=$root/.env/main

# The conda tool to set up with. Empty for the system's packages, which GPU_TESTD_ROUTE=system asks for.
conda_tool=
if [[ ${GPU_TESTD_ROUTE:-} != system ]]; then
    for tool in micromamba mamba conda; do
        if command -v "$tool" >/dev/null; then
            conda_tool=$tool
            PATH=$prefix/bin:$PATH
            break
        fi
    done
fi

# The Python that the set-up gave pytest to.
if [[ -n $conda_tool ]]; then
    python=$prefix/bin/python3
elif command -v apt-get >/dev/null; then
    python=/usr/bin/python3
else
    python=python3
fi
export root build prefix conda_tool python

# Makes the conda environment that a file describes, unless it is there. A new one needs a new build.
create_environment() {
    local folder=$1 file=$2
    cmp -s "$file" "$folder/.created-from" && return
    echo "Installing ${file#"$root"/} into ${folder#"$root"/}" >&2
    rm -rf "$folder" "$build"
    "$conda_tool" env create --yes --quiet --prefix "$folder" --file "$file" >&2
    cp "$file" "$folder/.created-from"
}

# Installs those of the Debian packages that are missing.
install_with_apt() {
    local missing=() as_root=() package
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2 &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}
