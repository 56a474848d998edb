# The extension under ASan and UBSan, for the server suites with SANITIZE=1.
#
# Only src/pg is compiled for it. The arithmetic would take most of the suites' time under the
# sanitizers, and the unit tests cover it, so it comes from the ordinary build. The rest of the core
# handles the server's memory, and comes from the unit tests' build, so that is made with -fPIC.

UNIT_OPTIONS += -fPIC -fno-semantic-interposition $(COPT)
ARITHMETIC := $(filter src/sparse/% src/nn/% src/methods/% src/model/rerank/%,$(CORE_SOURCES))
SANITIZED_CORE := $(ARITHMETIC:%.c=$(OBJECT_DIR)/%.o) $(UNIT_DIR)/test/unit/allocation_sites.o \
	$(patsubst %.c,$(UNIT_DIR)/%.o,$(filter-out $(ARITHMETIC),$(CORE_SOURCES)))

# The server must load the runtime before any other library.
# Only gcc links that into a shared library unasked.
SANITIZED_CC = gcc
SANITIZER_RUNTIME = $(shell $(SANITIZED_CC) -print-file-name=libasan.so)

build/start_asan.so: test/tools/start_asan.c
	@mkdir -p $(@D)
	$(SANITIZED_CC) -shared -fPIC -Wl,-z,initfirst -o $@ $<

# USE_ASSERT_CHECKING turns on the assertions in src/pg and in the server's headers, where
# castNode then takes no const pointer.
.PHONY: stage-sanitized
stage-sanitized: core build/start_asan.so
	$(MAKE) stage CC=$(SANITIZED_CC) OBJECT_DIR=build/objects-sanitized \
		OBJS='$$(PG_OBJECTS) $(SANITIZED_CORE)' \
		CFLAGS='$(UNIT_OPTIONS) -fno-strict-aliasing -DUSE_ASSERT_CHECKING -Wno-discarded-qualifiers'
