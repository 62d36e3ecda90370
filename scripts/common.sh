# shellcheck shell=bash
# Shared by the scripts: where things are, and which set-up route is in use.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${GPU_TESTD_BUILD:-$root/build}
prefix=$root/.env/main
tools=$root/.env/tools

# The conda tool to set up with. Empty for the system's packages, which GPU_TESTD_ROUTE=system asks for.
conda_tool=
if [[ ${GPU_TESTD_ROUTE:-} != system ]]; then
    for tool in micromamba mamba conda; do
        if command -v "$tool" >/dev/null; then
            conda_tool=$tool
            PATH=$prefix/bin:$tools/bin:$PATH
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
export root build prefix tools conda_tool python

# Makes .env/NAME from environments/NAME.yml, unless it is there. Any other arguments are folders that it outdates.
create_environment() {
    local folder=$root/.env/$1 file=$root/environments/$1.yml
    cmp -s "$file" "$folder/.created-from" && return
    echo "Installing ${file#"$root"/} into ${folder#"$root"/}" >&2
    rm -rf "$folder" "${@:2}"
    # The files name the compiler's packages for x86-64.
    local own=$folder.yml
    mkdir -p "$root/.env"
    sed "s/_linux-64/_linux-$(uname -m | sed s/x86_64/64/)/" "$file" >"$own"
    "$conda_tool" env create --yes --quiet --prefix "$folder" --file "$own" >&2
    rm "$own"
    cp "$file" "$folder/.created-from"
}

# Whether the dashboard can be built.
has_node() { node --eval 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)' 2>/dev/null; }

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
