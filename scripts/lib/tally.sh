# A tally has a line for each test program: the numbers passed, failed and skipped, and its name.

# Reads a tally and prints its totals. Fails if a test failed, or if the tally holds none at all.
summarise() {
    awk '{ passed += $1; failed += $2; skipped += $3 }
         $2 > 0 { failures = failures " " $4 }
         $3 > 0 { skips = skips " " $4 }
         END {
             if (passed + failed + skipped == 0) { failed = 1; failures = " no test ran" }
             if (skipped) print "\nSkipped " skipped ":" skips
             if (failed) print "\nFailed:" failures
             printf "%d passed, %d failed\n", passed, failed
             exit failed > 0
         }'
}
