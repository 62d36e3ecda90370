# shellcheck shell=bash
# The part of scripts/check-install that runs in its own mount namespace, in the folder that holds the packages.
set -euo pipefail

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

while read -r folder; do
    [[ ! -d $folder ]] || mount -t tmpfs hidden "$folder"
done <<<"$HIDDEN"
away=$PWD
origin=file://$away/origin.git
export XDG_STATE_HOME=$away/state
unset GPU_TESTD_DB GPU_TESTD_SERVER GPU_TESTD_TOKEN

# The archive is unpacked where a space in the path would show.
mkdir "some place"
tar --extract --file gpu-testd.tar.gz --directory "some place"
unpacked="$away/some place/gpu-testd"

has_sample_verdicts() {
    python3 -c '
import json, sys
answer = json.load(sys.stdin)
verdicts = {case["name"].partition(".")[2]: case["status"] for case in answer.get("cases") or answer["items"]}
sys.exit(verdicts != {"Passes": "passed", "Fails": "failed", "LoadsNoneOfTheDriversLibraries": "passed"})'
}

run_sample() {
    { "$1" run --json - "$2" 2>/dev/null || [[ $? == 1 ]]; } | has_sample_verdicts || fail "$1 misjudged $2"
}

# Has that gpu-testd run a suite by itself and through its daemon, and reads the results over HTTP.
runs_and_serves() (
    [[ -x sample ]] || g++ -std=c++17 -I"$unpacked/include" user/sample.cpp -lgtest_main -lgtest -o sample
    rm -rf "$XDG_STATE_HOME"
    run_sample "$1" ./sample
    GPU_TESTD_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex())')
    export GPU_TESTD_TOKEN
    exec {output}< <(exec "$1" serve --listen 127.0.0.1:0)
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    read -r -u "$output" announcement
    server=$(grep --only-matching 'http://[0-9.:]*' <<<"$announcement")
    get() { curl --silent --fail --noproxy '*' --header @<(echo "Authorization: Bearer $GPU_TESTD_TOKEN") "$server$1"; }
    "$1" submit --server "$server" ./sample >/dev/null || [[ $? == 1 ]]
    for run in 1 2; do
        get "/api/v1/runs/$run/cases" | has_sample_verdicts || fail "$1 did not serve run $run"
    done
)

holds_everything() {
    local file
    for file in bin/gpu-testd lib/gpu-testd/{libgpu-testd-{follower,probe,tracer}.so,gpu-testd-{anchor,keeper,rank,self-check,stack},gpu_testd_{pytest/__init__,meson}.py} \
        lib/systemd/system/gpu-testd.service share/gpu-testd/{Containerfile,kubernetes.yaml} \
        include/gputest/gtest.cuh share/pkgconfig/gputest.pc share/cmake/gputest/gputest-config.cmake \
        share/bash-completion/completions/gpu-testd share/fish/vendor_completions.d/gpu-testd.fish 'share/zsh/*/_gpu-testd' \
        'share/man/man1/gpu-testd.1*' share/doc/gpu-testd/{NOTICES.md,'licences/*.txt',kernels/examples/checks.cu}; do
        (cd "$1" && compgen -G "$file" >/dev/null) || fail "$1 lacks $file"
    done
}

check_archive() {
    local size glibc
    size=$(stat --format %s gpu-testd.tar.gz)
    ((size < 15000000)) || fail "the archive has $size bytes"
    glibc=$(grep --recursive --no-filename --only-matching --text 'GLIBC_2\.[0-9]*' "$unpacked"/{bin,lib} | sort -V | tail -n 1)
    ((${glibc#GLIBC_2.} <= 28)) || fail "the archive needs $glibc: make it by the conda route"
    if ldd "$unpacked/bin/gpu-testd" | grep --invert-match --extended-regexp "$unpacked|vdso|ld-linux|lib(c|m|dl|rt|anl|pthread)\.so"; then
        fail "the archive takes those libraries from the host"
    fi
    holds_everything "$unpacked"
    runs_and_serves "$unpacked/bin/gpu-testd"
    echo "The archive has $size bytes, and needs $glibc."
}

# dpkg installs it for real, into layers that end with this namespace.
check_deb() {
    local folder
    mkdir layers
    mount -t tmpfs layers layers
    for folder in /usr /var/lib/dpkg; do
        mkdir -p "layers$folder"/{upper,work}
        mount -t overlay overlay -o "lowerdir=$folder,upperdir=$away/layers$folder/upper,workdir=$away/layers$folder/work" "$folder"
    done
    dpkg --no-triggers --log /dev/null --install gpu-testd.deb >/dev/null
    holds_everything /usr
    runs_and_serves /usr/bin/gpu-testd
    dpkg --no-triggers --log /dev/null --purge gpu-testd >/dev/null
    [[ ! -e /usr/lib/gpu-testd ]] || fail "removing the package left /usr/lib/gpu-testd"
}

quietly() { "$@" >"$away/log" 2>&1 || fail "$*"$'\n'"$(tail -n 30 "$away/log")"; }

# $1 is a configured build folder of the user's project.
builds_a_test() {
    quietly ninja -C "$1"
    run_sample "$unpacked/bin/gpu-testd" "$1/sample"
    [[ -z $(find "$1" -name 'libgpu-testd-probe*') ]] || fail "$1 builds the driver"
    if command -v nvcc >/dev/null; then quietly "$1/checks"; fi
}

check_cmake() {
    quietly cmake -G Ninja -S user -B found -DCMAKE_PREFIX_PATH="$unpacked"
    builds_a_test found
    quietly cmake -G Ninja -S user -B fetched -DGPUTEST_URL="$origin"
    builds_a_test fetched
}

check_meson() {
    # nvcc cannot read the quotes that Meson puts around an include folder with a space in its path.
    ln --symbolic "$unpacked" plain
    quietly meson setup --pkg-config-path "$PWD/plain/share/pkgconfig" configured user
    builds_a_test configured
    mkdir user/subprojects
    printf '[wrap-git]\nurl = %s\nrevision = main\n\n[provide]\ndependency_names = gputest\n' "$origin" >user/subprojects/gputest.wrap
    quietly meson setup --force-fallback-for gputest wrapped user
    builds_a_test wrapped
}

# The demo runs suites through a daemon. What `meson install` then installs must outlive the clone.
check_clone() {
    git clone --quiet "$origin" clone
    quietly clone/scripts/setup --prefix "$away/installed"
    quietly clone/scripts/demo
    quietly clone/scripts/install
    rm -rf clone
    holds_everything installed
    runs_and_serves installed/bin/gpu-testd
}

for part in "$@"; do
    "check_$part"
    echo "ok: $part"
done
