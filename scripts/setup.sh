# shellcheck shell=bash
# Sourced by the other scripts. Installs what is missing, and nothing else.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
export PATH="$PATH:$HOME/.cargo/bin"
cache="${XDG_CACHE_HOME:-$HOME/.cache}/firstcome"
# shellcheck disable=SC2034 # Used by the scripts that source this.
built="${CARGO_TARGET_DIR:-target}"

has() { command -v "$1" >/dev/null; }

install_packages() {
    [ $# -gt 0 ] || return 0
    has apt-get || { echo "Please install what Debian calls: $*" >&2 && return 1; }
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing $* ..." >&2
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Takes pairs of a program and the package that has it.
install_missing() {
    local missing=()
    while [ $# -gt 0 ]; do
        has "$1" || missing+=("$2")
        shift 2
    done
    install_packages "${missing[@]}"
}

set_up_build() {
    install_missing cc build-essential c++ build-essential make make pkg-config pkg-config curl curl jq jq openssl openssl
    pkg-config --exists openssl zlib || install_packages libssl-dev zlib1g-dev
    has valkey-server || install_missing redis-server redis-server
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_missing initdb postgresql
    if ! has cargo; then
        echo "Installing Rust with rustup ..." >&2
        curl --proto '=https' --tlsv1.2 -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi
}

# Succeeds if Apache Kafka can run here. Takes the built program, which fetches the jars once.
set_up_kafka() {
    install_missing java default-jre-headless mvn maven && "$1" dev --fetch-only
}

# Succeeds, having set FIRSTCOME_TEST_VALKEY, if Valkey can be had: on PATH, from conda-forge or from apt.
set_up_valkey() {
    export FIRSTCOME_TEST_VALKEY=valkey-server
    has valkey-server && return
    if has micromamba; then
        FIRSTCOME_TEST_VALKEY="$cache/valkey/bin/valkey-server"
        has "$FIRSTCOME_TEST_VALKEY" || micromamba create -yq -p "$cache/valkey" -c conda-forge valkey-server >/dev/null
    else
        install_packages valkey-server 2>/dev/null
    fi
}

set_up_node() {
    export PATH="$PATH:$cache/node/bin"
    { has node || micromamba create -yq -p "$cache/node" -c conda-forge nodejs=26 >/dev/null; } &&
        { [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --silent --no-audit --no-fund; }
}

set_up_compose() {
    export PATH="$PATH:$cache/compose/bin"
    [ -d "$cache/compose" ] || micromamba create -yq -p "$cache/compose" -c conda-forge docker-compose >/dev/null
}

set_up_go() {
    export PATH="$PATH:$cache/go/bin"
    has go || micromamba create -yq -p "$cache/go" -c conda-forge go=1.27 >/dev/null
}

set_up_python() {
    [ -d "$cache/python" ] || python3 -m venv "$cache/python"
    "$cache/python/bin/pip" install --quiet --disable-pip-version-check -r interop/python/requirements.txt
}

# Puts a Debian package's files under $cache/<package>, because installing it would start a service.
unpack() {
    [ ! -d "$cache/$1/usr" ] || return 0
    install_packages dpkg
    mkdir -p "$cache/$1"
    (cd "$cache/$1" && apt-get download -qq "$1" 2>/dev/null && dpkg-deb --extract ./*.deb .)
}

# Starts `firstcome dev` until the script ends, and exports its settings. Takes the program and a folder, which is
# removed then.
start_dev() {
    "$1" dev --dir "$2/dev" --listen 127.0.0.1:0 --log error >/dev/null &
    # shellcheck disable=SC2064 # The process and the folder are those of now.
    trap "kill \$(jobs -p); wait; rm -rf '$2'" EXIT
    until [ -e "$2/dev/env" ]; do kill -0 $! && sleep 0.2 || exit 1; done
    set -a
    # shellcheck source=/dev/null
    . "$2/dev/env"
    set +a
}
