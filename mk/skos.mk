# The program mlcseq-skos. extension.mk has PGXS install it, where raptor is present.

SKOS_SOURCES := $(call sources,skos/*.c)

# raptor and libxml2 dictate their callbacks' parameters.
SKOS_OPTIONS = $(RAPTOR_CPPFLAGS) -Wno-unused-parameter
SKOS_FLAGS = $(BASE_CPPFLAGS) $(CFLAGS) $(MLC_CFLAGS) $(SKOS_OPTIONS)
SKOS_LIBS = $(LDFLAGS) $(LDFLAGS_EX) $(RAPTOR_LIBS) $(MLC_LIBS)
TIDY_SKOS_FLAGS = $(TIDY_CORE_FLAGS) $(SKOS_OPTIONS)

ifdef SERVER_IS_FETCHED
# That server's flags would bring in its own libxml2, which raptor was not built with.
$(SKOS_PROGRAM): core
	$(MAKE) --no-print-directory $@ PG_CONFIG=$(SYSTEM_PG_CONFIG)
else
# It compiles its few files of the core itself, since the sanitized build has no objects of those.
$(SKOS_PROGRAM): $(SKOS_SOURCES) $(patsubst %,src/base/%.c,arena clock context cpu spill unicode) \
		$(call sources,skos/*.h src/base/*.h) $(OBJECT_DIR)/skos-flags | check-libraries
	$(CC) $(SKOS_FLAGS) -o $@ $(filter %.c,$^) $(SKOS_LIBS)
endif

$(OBJECT_DIR)/skos-flags: FORCE
	$(call record,$(CC) $(SKOS_FLAGS) $(SKOS_LIBS))

all: $(if $(RAPTOR_LIBS),,mention-raptor)
.PHONY: mention-raptor
mention-raptor:
	@echo 'mlcseq-skos is left out, since pkg-config finds no raptor2. To have it, install' \
		'libraptor2-dev (or raptor2-devel), or run "scripts/setup skos".' >&2
