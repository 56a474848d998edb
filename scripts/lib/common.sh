# What every script needs: the checkout's path, messages, and a quiet build.
# shellcheck disable=SC2034 # the scripts use the variables

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}
# With a fetched server in PG_CONFIG, this is the machine's own. See scripts/fetch-server.
export SYSTEM_PG_CONFIG=${SYSTEM_PG_CONFIG:-$PG_CONFIG}
export PYTHON=${PYTHON:-python3}
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/mlcseq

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
    make -C "$ROOT" --no-print-directory --silent --jobs="$(nproc)" PG_CONFIG="$PG_CONFIG" "$@"
}

# Runs a command while no other such command runs, since the builds share objects and build/stage.
with_build_lock() (
    mkdir -p "$ROOT/build"
    exec 9>"$ROOT/build/lock"
    flock 9
    # A server that the command starts must not keep the lock.
    "$@" 9>&-
)

major_version() {
    "$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# What a server logs when one of its processes has crashed.
# shellcheck disable=SC2034 # other scripts use it
CRASH_IN_LOG='was terminated by signal|terminating any other active server processes'
