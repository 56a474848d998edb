# Each test/fuzz/fuzz_NAME.c is built twice: for libFuzzer, and for the seeded run of `make test`.

FUZZ_DIR = build/fuzz
FUZZ_CC = clang
FUZZ_TARGETS := $(sort $(wildcard test/fuzz/fuzz_*.c))
FUZZ_DRIVERS = test/fuzz/libfuzzer.c test/fuzz/mutate.c
FUZZ_SUPPORT := $(filter-out $(FUZZ_TARGETS) $(FUZZ_DRIVERS),$(sort $(wildcard test/fuzz/*.c)))

# Unlike gcc, clang does not define the macro by which the arena knows of AddressSanitizer.
# Its warnings are off: it reports each simd loop that the sanitizers keep it from vectorising.
FUZZ_FLAGS = $(UNIT_FLAGS) -D__SANITIZE_ADDRESS__ -w
FUZZ_GUIDANCE = -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=test/fuzz/unguided.txt
FUZZ_SHARED_OBJECTS = $(patsubst %.c,$(FUZZ_DIR)/%.o, \
	$(CORE_SOURCES) $(UNIT_SUPPORT) $(FUZZ_SUPPORT) test/fuzz/libfuzzer.c)
FUZZ_OBJECTS = $(FUZZ_SHARED_OBJECTS) $(FUZZ_TARGETS:%.c=$(FUZZ_DIR)/%.o)

$(FUZZ_OBJECTS): $(FUZZ_DIR)/%.o: %.c $(FUZZ_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) $(FUZZ_GUIDANCE) -MMD -MP -c -o $@ $<

$(FUZZ_TARGETS:test/fuzz/%.c=$(FUZZ_DIR)/%): $(FUZZ_DIR)/%: $(FUZZ_DIR)/test/fuzz/%.o \
		$(FUZZ_SHARED_OBJECTS)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ -lcmocka $(MLC_LIBS) $(FUZZ_LINK)

$(FUZZ_DIR)/flags: FORCE
	$(call record,$(FUZZ_CC) $(FUZZ_FLAGS) $(FUZZ_GUIDANCE) $(shell cksum test/fuzz/unguided.txt))

# The seeded run shares the unit tests' objects, so it costs little more than linking.
MUTATION_SHARED_OBJECTS = $(patsubst %.c,$(UNIT_DIR)/%.o,$(FUZZ_SUPPORT) test/fuzz/mutate.c)
MUTATION_OBJECTS = $(MUTATION_SHARED_OBJECTS) $(FUZZ_TARGETS:%.c=$(UNIT_DIR)/%.o)

$(MUTATION_OBJECTS): $(UNIT_DIR)/%.o: %.c $(UNIT_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(CC) $(UNIT_FLAGS) -MMD -MP -c -o $@ $<

$(FUZZ_TARGETS:test/fuzz/%.c=$(UNIT_DIR)/%): $(UNIT_DIR)/%: $(UNIT_DIR)/test/fuzz/%.o \
		$(MUTATION_SHARED_OBJECTS) $(UNIT_SHARED_OBJECTS) $(UNIT_DIR)/link-inputs
	$(CC) $(UNIT_FLAGS) -o $@ $(filter %.o,$^) -lcmocka $(MLC_LIBS) $(FUZZ_LINK)

# This target stands between training and its saved state.
$(FUZZ_DIR)/fuzz_resume $(UNIT_DIR)/fuzz_resume: \
	FUZZ_LINK = -Wl,--wrap=mlc_save_checkpoint,--wrap=mlc_load_checkpoint

# This one also has mlcseq-skos, less its main function.
SKOS_FUZZED := $(filter-out skos/main.c,$(SKOS_SOURCES))
SKOS_FUZZ_OBJECTS = $(SKOS_FUZZED:%.c=$(FUZZ_DIR)/%.o)
SKOS_MUTATION_OBJECTS = $(SKOS_FUZZED:%.c=$(UNIT_DIR)/%.o)
$(FUZZ_DIR)/fuzz_skos: $(SKOS_FUZZ_OBJECTS)
$(UNIT_DIR)/fuzz_skos: $(SKOS_MUTATION_OBJECTS)
$(FUZZ_DIR)/fuzz_skos $(UNIT_DIR)/fuzz_skos: FUZZ_LINK = $(RAPTOR_LIBS)

$(SKOS_FUZZ_OBJECTS): $(FUZZ_DIR)/%.o: %.c $(FUZZ_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) $(FUZZ_GUIDANCE) $(SKOS_OPTIONS) -MMD -MP -c -o $@ $<

$(SKOS_MUTATION_OBJECTS): $(UNIT_DIR)/%.o: %.c $(UNIT_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(CC) $(UNIT_FLAGS) $(SKOS_OPTIONS) -MMD -MP -c -o $@ $<

-include $(SKOS_FUZZ_OBJECTS:.o=.d) $(SKOS_MUTATION_OBJECTS:.o=.d)
-include $(FUZZ_OBJECTS:.o=.d) $(MUTATION_OBJECTS:.o=.d)
