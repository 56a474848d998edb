# What every script needs: the checkout's path, messages, and a quiet build.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}
export PYTHON=${PYTHON:-python3}

# Messages go to stderr, since some scripts' stdout is read by other programs.
say() {
    printf '%s\n' "$@" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || say "$output"
    return "$status"
}

# Runs make on every core, without echoing commands.
run_make() {
    make -C "$ROOT" --no-print-directory --silent --jobs="$(nproc)" "$@"
}
