# Targets that do their own set-up. Each is a thin name for a script.

SUITES = unit mutation regress isolation installcheck tap bench examples
SERVER_SUITES = regress isolation tap
SLOW_SUITES = reference aarch64 package deb
SUITE_TASKS = $(addprefix test-,$(SUITES) $(SLOW_SUITES))
TASKS = help demo demo-psql demo-stop test $(SUITE_TASKS) test-server test-citus test-accept fuzz \
	lint format dist deb bench
.PHONY: $(TASKS)

# The scripts call make with a job count of their own, so they get the caller's variables, such as
# CC=clang, but not its flags.
export TASK_VARIABLES = $(MAKEOVERRIDES)
TASK = MAKEFLAGS="$$TASK_VARIABLES"

define HELP
make                   build the extension (PG_CONFIG selects the server)
make install           install it into that server
make installcheck      run the SQL tests against a running server that has it
make stage             install it into build/stage, for scripts/server
make dist              pack the last commit for PGXN, in build/dist
make deb               build the Debian package for that server, in build/deb
make checkpoints       write tiny random checkpoints to build/checkpoints

make demo              train and predict on real text, on a throwaway server
make demo-psql         open psql on that server
make demo-stop         stop and delete that server

make test              run every test but those of the next five lines
make test-reference    check metrics, networks and tokenizers against other libraries
make test-aarch64      cross-compile the core, and run the unit tests under QEMU
make test-package      build, install and try the archive and a clone
make test-deb          check the Debian package, and try it in a new system
make test-citus        install Citus with apt, and run the tests on a cluster
make test-SUITE        run one of: $(SUITES)
                       (TESTS="a b" picks tests by name)
make test-server       run $(SERVER_SUITES)
                       (PG=18 fetches and uses that version; SANITIZE=1, ASan and UBSan;
                       SIMD=off, the portable kernels)
make test-accept       take the last run's SQL output as the expected output
make fuzz              run the fuzzers (FUZZ_SECONDS=60 each, TESTS="a b")
make lint              run every linter
make format            format the C and Python sources
make bench DATA=dir    compare with other classifiers (SETS="a b", BENCH_ARGS=...)
make bench SETS=name   the same on generated data: zipf-10k, zipf-100k, zipf-1m or zipf-3m
endef

help:
	@: $(info $(HELP))

demo:
	@$(TASK) demo/run start

demo-psql demo-stop: demo-%:
	@$(TASK) demo/run $*

test:
	@$(TASK) scripts/test $(SUITES)

$(SUITE_TASKS): test-%:
	@$(TASK) scripts/test $*

test-server:
	@$(TASK) scripts/test $(SERVER_SUITES)

test-citus:
	@scripts/setup build server citus
	@$(TASK) MAY_SKIP= TESTS="$(notdir $(call sources,test/t/*_citus*.pl))" scripts/test tap

test-accept:
	@scripts/accept-results

fuzz:
	@$(TASK) scripts/test fuzz

lint format dist deb:
	@$(TASK) scripts/$@

bench:
	@[ -d "$$DATA" ] || [ -z "$$DATA" -a -n "$(SETS)" ] || \
		{ echo 'usage: make bench [DATA=folder] [SETS="a b"] [BENCH_ARGS=...], with DATA or SETS' >&2; exit 1; }
	@scripts/setup build server bench
	@$(TASK) $(MAKE) --no-print-directory --silent --jobs="$$(nproc)" stage
	@$(TASK) bench/run $${DATA:+"$$DATA"} $(if $(SETS),--sets $(SETS)) $(BENCH_ARGS)
