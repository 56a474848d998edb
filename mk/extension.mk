# The shared library and the extension script, built and installed by PGXS.

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
ifeq ($(wildcard $(PGXS)),)
$(error "$(PG_CONFIG) --pgxs" finds no PostgreSQL development files. \
	Run "scripts/setup build", or set PG_CONFIG to your server's pg_config)
endif

EXTENSION = mlcseq
EXTENSION_VERSION := $(shell sed -n "s/^default_version *= *'\(.*\)'.*/\1/p" $(TOP)/mlcseq.control)
SCRIPT_PARTS := $(call sources,sql/install/*.sql)
NEW_SCRIPT = build/mlcseq--$(EXTENSION_VERSION).sql
LAST_RELEASE = 1.0.0
UPGRADE_PARTS := $(call sources,sql/upgrade/*.sql)
UPGRADE_SCRIPT = build/mlcseq--$(LAST_RELEASE)--$(EXTENSION_VERSION).sql
DATA_built = $(NEW_SCRIPT) $(UPGRADE_SCRIPT)
# The override keeps the DATA of `make bench DATA=folder` out of the installation.
override DATA := $(call sources,sql/released/*.sql)

MODULE_big = mlcseq
PG_OBJECT_DIR := $(OBJECT_DIR)/pg$(shell $(PG_CONFIG) --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/')
PG_OBJECTS = $(PG_SOURCES:src/pg/%.c=$(PG_OBJECT_DIR)/%.o)
CORE_OBJECTS = $(CORE_SOURCES:%.c=$(OBJECT_DIR)/%.o)
OBJS = $(PG_OBJECTS) $(CORE_OBJECTS)
SHLIB_LINK = $(MLC_LIBS)
SKOS_PROGRAM = $(OBJECT_DIR)/mlcseq-skos
SCRIPTS_built := $(if $(RAPTOR_LIBS),$(SKOS_PROGRAM))

REGRESS := $(sort $(basename $(notdir $(call sources,sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
# The server must be able to read this folder, or the copy of it that the variable names.
REGRESS_PREP = checkpoints regress-inputs
export MLCSEQ_CHECKPOINTS ?= $(CURDIR)/build/checkpoints
ISOLATION := $(sort $(basename $(notdir $(call sources,test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=$(TOP)/test --encoding=UTF8 --no-locale

# Not all of build/: the state directories there are the only record of running throwaway servers.
EXTRA_CLEAN = $(addprefix build/,objects objects-werror objects-sanitized unit aarch64 fuzz \
	optimised stage dist deb test link-inputs script-inputs checkpoints write_checkpoints start_asan.so \
	measure_blas)

# JIT inlining gains nothing for functions this large, and bitcode would need clang.
override with_llvm = no

include $(PGXS)

# When the tests use a fetched server, SYSTEM_PG_CONFIG is the machine's own. That one names the
# compiler, and the core is built with its flags, once for every server.
ifneq ($(or $(SYSTEM_PG_CONFIG),$(PG_CONFIG)),$(PG_CONFIG))
SERVER_IS_FETCHED = yes
CC := $(shell $(SYSTEM_PG_CONFIG) --cc)
# The server's own compiler may be newer: gcc knows this warning only from version 14.
ifneq ($(shell $(CC) -Wmissing-variable-declarations -E -x c /dev/null 2>&1 >/dev/null),)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
endif

# The server's flags are usually gcc's. And clang warns of each simd loop that it leaves scalar, as it
# does those that find the largest float.
ifneq ($(findstring clang,$(shell $(CC) --version 2>/dev/null)),)
override CFLAGS += -Wno-unknown-warning-option -Wno-ignored-optimization-argument
MLC_CFLAGS += -Wno-pass-failed
endif

ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,--version-script=$(TOP)/mk/exports.map
endif

SERVER_INCLUDES = $(includedir_server) $(includedir_internal)
BASE_CPPFLAGS = $(MLC_CPPFLAGS) $(filter-out $(addprefix -I,$(SERVER_INCLUDES)),$(CPPFLAGS))

# The server's headers do not pass -Wextra, and the server dictates its callbacks' parameters.
PG_FLAGS = $(BASE_CPPFLAGS) $(addprefix -isystem ,$(SERVER_INCLUDES)) \
	$(CFLAGS) $(MLC_CFLAGS) -Wno-unused-parameter
# The core is not given the server's headers, so it cannot come to depend on them.
CORE_FLAGS = $(BASE_CPPFLAGS) $(CFLAGS) $(MLC_CFLAGS) -O3 -fno-math-errno -fvisibility=hidden

# The server's CFLAGS are for its own compiler, so clang-tidy gets only ours.
TIDY_CORE_FLAGS = $(BASE_CPPFLAGS) $(MLC_CFLAGS)
TIDY_TEST_FLAGS = $(TIDY_CORE_FLAGS) -Wno-unused-parameter
TIDY_PG_FLAGS = $(TIDY_TEST_FLAGS) $(addprefix -isystem ,$(SERVER_INCLUDES))

$(PG_OBJECTS): $(PG_OBJECT_DIR)/%.o: src/pg/%.c $(PG_OBJECT_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(CC) $(PG_FLAGS) -MMD -MP -c -o $@ $<

.PHONY: core
ifdef SERVER_IS_FETCHED
$(CORE_OBJECTS): core ;
core:
	$(MAKE) --no-print-directory --file=$(TOP)/Makefile core PG_CONFIG=$(SYSTEM_PG_CONFIG)
else
core: $(CORE_OBJECTS)
$(CORE_OBJECTS): $(OBJECT_DIR)/%.o: %.c $(OBJECT_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) -MMD -MP -c -o $@ $<
endif

-include $(OBJS:.o=.d)

$(PG_OBJECT_DIR)/flags: FORCE
	$(call record,$(VERSION) $(CC) $(PG_FLAGS))
$(OBJECT_DIR)/flags: FORCE
	$(call record,$(CC) $(CORE_FLAGS))

$(shlib): build/link-inputs
build/link-inputs: FORCE
	$(call record,$(OBJS) $(LDFLAGS) $(SHLIB_LINK))

$(NEW_SCRIPT): $(SCRIPT_PARTS)
$(UPGRADE_SCRIPT): $(UPGRADE_PARTS)
$(DATA_built): build/script-inputs
	cat $(filter %.sql,$^) </dev/null >$@
build/script-inputs: FORCE
	$(call record,$(SCRIPT_PARTS) $(UPGRADE_PARTS))

# The SQL tests name some files from the current directory.
.PHONY: regress-inputs
regress-inputs:
	@for folder in sql test; do [ -e $$folder ] || ln -s $(TOP)/$$folder .; done

.PHONY: check-libraries
check-libraries:
	@$(CC) --version >/dev/null || { echo "Install $(CC), or name a compiler: make CC=cc" >&2; exit 1; }
	@for pair in utf8proc:utf8proc jansson:jansson xxhash:xxhash libxml2:libxml/HTMLparser \
			openblas:openblas_config; do \
		library=$${pair%:*} header=$${pair#*:}.h; \
		$(CC) $(BASE_CPPFLAGS) -M -include $$header -x c /dev/null >/dev/null 2>&1 || { \
			echo "$(CC) cannot find $$header. Install lib$${library#lib}-dev" \
				"(or $$library-devel), or run \"scripts/setup build\"." >&2; \
			exit 1; }; \
	done

# An installation that throwaway servers load, so that nothing needs root.
.PHONY: stage
stage: all
	rm -rf build/stage
	$(MAKE) --no-print-directory --file=$(TOP)/Makefile install DESTDIR=build/stage

# `make print-NAME` gives a variable to the scripts.
print-%:
	@echo '$($*)'
