# What the programs in scripts/suites share: choosing tests, a time limit, and reporting.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
source "$ROOT/scripts/lib/throwaway.sh"
cd "$ROOT" || exit
forget_pg_environment
shopt -s nullglob

SUITE=$(basename "$0")${SUITE_SUFFIX:-}
OUTPUT=build/test/$SUITE
rm -rf "$OUTPUT"
mkdir -p "$OUTPUT"

# Turns a test that hangs into one that fails.
# shellcheck disable=SC2034 # the suites use it
TIME_LIMIT=(timeout --foreground --verbose --kill-after=10 "${TEST_TIMEOUT:-300}")

# Further lines for the postgresql.conf of every server.
# shellcheck disable=SC2034 # the suites use it
TEST_SETTINGS=(${SIMD:+"mlcseq.simd = $SIMD"})

# choose_tests PREFIX SUFFIX: sets "tests" to the names between the two, or to those in TESTS.
choose_tests() {
    local i file
    read -ra tests <<<"${TESTS:-}"
    if ((${#tests[@]} == 0)); then
        tests=("$1"*"$2")
    fi
    ((${#tests[@]} > 0)) || die "There are no tests named $1*$2."
    for i in "${!tests[@]}"; do
        file=$(basename "${tests[i]}" "$2")
        tests[i]=${file#"${1##*/}"}
        [[ -f $1${tests[i]}$2 ]] || die "There is no test $1${tests[i]}$2."
    done
}

count_lines() {
    grep -acE "$1" "$2" || true
}

# report NAME EXIT_STATUS PASSED FAILED [FILE_TO_SHOW_ON_FAILURE...]
# A program that crashed or checked nothing has failed, whatever its own counts say.
report() {
    local name=$1 status=$2 passed=$3 failed=$4 took=$((SECONDS - ${last_report:-0})) file
    last_report=$SECONDS
    if ((failed == 0 && (status != 0 || passed == 0))); then
        failed=1
    fi
    echo "$passed $failed 0 $SUITE/$name" >>"$TALLY"
    if ((failed == 0)); then
        echo "ok      $SUITE/$name ($passed, $took s)"
        return
    fi
    echo "FAILED  $SUITE/$name ($passed passed, $failed failed, exit status $status)"
    for file in "${@:5}"; do
        [[ -s $file ]] || continue
        echo "------- $file"
        tail -n 100 "$file"
    done
}

# run_pytest TOOLS FOLDER TEST...: reports the tests of each FOLDER/test_NAME.py.
run_pytest() {
    local name log status
    for name in "${@:3}"; do
        log=$OUTPUT/$name.log
        status=0
        "${TIME_LIMIT[@]}" "$1/python" -m pytest --color=no --quiet -rpfE -p no:cacheprovider \
            "$2/test_$name.py" >"$log" 2>&1 || status=$?
        report "$name" "$status" "$(count_lines '^PASSED ' "$log")" \
            "$(count_lines '^(FAILED|ERROR) ' "$log")" "$log"
    done
}

# report_skipped NAME COUNT REASON
# If MAY_SKIP is set, it is a regular expression for the only programs that may skip a test.
report_skipped() {
    if [[ -v MAY_SKIP && ! $SUITE/$1 =~ ^($MAY_SKIP)$ ]]; then
        echo "0 $2 0 $SUITE/$1" >>"$TALLY"
        echo "FAILED  $SUITE/$1 ($2) must run here, but was skipped: $3"
        return
    fi
    echo "0 0 $2 $SUITE/$1" >>"$TALLY"
    echo "skipped $SUITE/$1 ($2): $3"
}
