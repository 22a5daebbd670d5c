# shellcheck shell=bash
# What the other scripts share. Sourcing it moves to the top of the project; each need_* function
# installs what is missing on Debian 12 or 13, and does nothing when nothing is.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# The programs of other projects that tests, lint and the benchmark run.
export TABLETFS_PEERS=${TABLETFS_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/tabletfs/peers}
readonly PEER_PACKAGES=(duckdb-cli polars pyarrow pandas ruff mypy)
readonly OLDEST_RAFT=0.22.1

step() {
    printf '\n== %s\n' "$*"
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y --no-install-recommends "$@"
}

# Prints nothing for a package that is not installed.
installed_version() {
    dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
        sed -n 's/^installed //p' || true
}

# Away from Debian the packages are the user's to install, and CMake names any that it lacks.
is_debian() {
    [[ -e /etc/debian_version ]]
}

is_bookworm() {
    grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release
}

need_packages() {
    is_debian || return 0
    local package missing=()
    for package; do
        [[ -n $(installed_version "$package") ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    step "Installing ${missing[*]}"
    apt_get update
    apt_get install "${missing[@]}"
}

# Debian 12's own libraft is too old, so there it comes from backports, on the mirror in use.
need_raft() {
    is_debian || return 0
    dpkg --compare-versions "$(installed_version libraft-dev)" lt "$OLDEST_RAFT" || return 0
    step "Installing libraft"
    apt_get update
    if ! is_bookworm; then
        apt_get install libraft-dev
        return
    fi
    if [[ -z $(mirror_of bookworm-backports) ]]; then
        echo "deb $(mirror_of bookworm 'Origin: Debian') bookworm-backports main" |
            as_root tee /etc/apt/sources.list.d/bookworm-backports.list
        apt_get update
    fi
    apt_get install -t bookworm-backports libraft-dev
}

# mirror_of CODENAME [FIELD...]
mirror_of() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Codename: $1" "${@:2}" | sed -n 1p
}

# need_build_tools [PACKAGE...] installs what a build needs, and these too.
need_build_tools() {
    need_packages gcc g++ cmake ninja-build pkgconf fuse3 libfuse3-dev libisal-dev liblmdb-dev \
        liblz4-dev libssl-dev libutf8proc-dev libuv1-dev libxxhash-dev libyajl-dev libzstd-dev \
        libmicrohttpd-dev uthash-dev libcmocka-dev libsqlite3-dev scdoc "$@"
    need_raft
}

need_test_tools() {
    need_build_tools python3 python3-pytest python3-pytest-timeout python3-pytest-xdist \
        dpkg-dev file gawk git iproute2 nftables rsync strace vim
}

# Fails if they are missing and there is no micromamba to install them with.
need_peers() {
    local package
    for package in "${PEER_PACKAGES[@]}"; do
        compgen -G "$TABLETFS_PEERS/conda-meta/$package-[0-9]*.json" >/dev/null && continue
        if ! command -v micromamba >/dev/null; then
            echo "micromamba is needed to install ${PEER_PACKAGES[*]} from conda-forge" >&2
            return 1
        fi
        step "Installing ${PEER_PACKAGES[*]} in $TABLETFS_PEERS"
        micromamba create -q -y -p "$TABLETFS_PEERS" --override-channels -c conda-forge \
            "${PEER_PACKAGES[@]}"
        return
    done
}

# Installing Debian 12's package would start a Prometheus server, so only promtool is taken from it.
need_promtool() {
    if ! is_debian || [[ -x $TABLETFS_PEERS/bin/promtool ]]; then return 0; fi
    step "Unpacking promtool in $TABLETFS_PEERS"
    local download package=promtool
    if is_bookworm; then package=prometheus; fi
    download=$(mktemp -d)
    apt_get update
    (cd "$download" && apt-get -q download "$package")
    dpkg-deb --extract "$download"/*.deb "$download/files"
    install -D "$download/files/usr/bin/promtool" "$TABLETFS_PEERS/bin/promtool"
    rm -r "$download"
}

# configure DIRECTORY [CMAKE_OPTION...]
configure() {
    local options=("${@:2}")
    [[ ${CI:-} != true ]] || options+=(-DTFS_WERROR=ON)
    # Unlike -G, the variable leaves a directory that has another generator as it is.
    CMAKE_GENERATOR=Ninja cmake -S . -B "$1" --log-level=WARNING "${options[@]}"
}

# build DIRECTORY TARGET...
build() {
    step "Building ${*:2} in $1"
    cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"
}

build_fuzzers() {
    need_build_tools python3 clang libclang-rt-dev
    CC=clang CXX=clang++ configure build-fuzz -DTFS_SANITIZE=fuzzer-no-link,address,undefined
    build build-fuzz fuzzers
}

# run_unit_tests DIRECTORY [CTEST_OPTION...]
run_unit_tests() {
    step "Unit tests in $1"
    ctest --test-dir "$1" --parallel "$(($(nproc) + 1))" --output-on-failure --no-tests=error "${@:2}"
}

# run_mount_tests DIRECTORY [PYTEST_OPTION...]
run_mount_tests() {
    step "Mount tests of $1/tabletfs"
    # Many tests mostly wait, so there are more workers than cores.
    TABLETFS=$PWD/$1/tabletfs /usr/bin/python3 -m pytest tests/mount \
        --numprocesses "$(($(nproc) + 2))" "${@:2}"
}
