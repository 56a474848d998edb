# One cmocka program for each test/unit/test_*.c, linked with the whole core under sanitizers.

UNIT_DIR = build/unit
UNIT_MAINS := $(sort $(wildcard test/unit/test_*.c))
UNIT_SUPPORT := $(filter-out $(UNIT_MAINS),$(sort $(wildcard test/unit/*.c)))
UNIT_PROGRAMS = $(UNIT_MAINS:test/unit/%.c=$(UNIT_DIR)/%)
UNIT_SHARED_OBJECTS = $(patsubst %.c,$(UNIT_DIR)/%.o,$(CORE_SOURCES) $(UNIT_SUPPORT))
UNIT_OBJECTS = $(UNIT_SHARED_OBJECTS) $(UNIT_MAINS:%.c=$(UNIT_DIR)/%.o)

# The server's CFLAGS are left out: its -fwrapv would hide signed overflow from the sanitizer.
UNIT_FLAGS = $(MLC_CPPFLAGS) $(MLC_CFLAGS) $(UNIT_OPTIONS)
UNIT_OPTIONS = -g -O1 -fno-math-errno -fno-omit-frame-pointer \
	-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: unit-programs
unit-programs: $(UNIT_PROGRAMS)

UNIT_CORE_FLAGS = -DLIST_ALLOCATION_SITES -include test/unit/allocation_sites.h

# cmocka passes every test a state that few of them use.
$(UNIT_OBJECTS): $(UNIT_DIR)/%.o: %.c $(UNIT_DIR)/flags | check-libraries
	@mkdir -p $(@D)
	$(CC) $(UNIT_FLAGS) $(if $(filter test/%,$<),-Wno-unused-parameter,$(UNIT_CORE_FLAGS)) \
		-MMD -MP -c -o $@ $<

$(UNIT_PROGRAMS): $(UNIT_DIR)/%: $(UNIT_DIR)/test/unit/%.o $(UNIT_SHARED_OBJECTS) \
		$(UNIT_DIR)/link-inputs
	$(CC) $(UNIT_FLAGS) -o $@ $(filter %.o,$^) -lcmocka $(MLC_LIBS) $(UNIT_WRAP)

# This program adds a method of its own.
$(UNIT_DIR)/test_neural_methods: UNIT_WRAP = -Wl,--wrap=mlc_find_method

# This one hides OpenBLAS.
$(UNIT_DIR)/test_blas: UNIT_WRAP = -Wl,--wrap=dlopen

-include $(UNIT_OBJECTS:.o=.d)

$(UNIT_DIR)/flags: FORCE
	$(call record,$(CC) $(UNIT_FLAGS) $(UNIT_CORE_FLAGS))

$(UNIT_DIR)/link-inputs: FORCE
	$(call record,$(UNIT_SHARED_OBJECTS) $(MLC_LIBS))

# The same programs without sanitizers, on the extension's own objects, for real checkpoints.
build/optimised/%: test/unit/%.c $(UNIT_SUPPORT) $(wildcard test/unit/*.h) $(CORE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(MLC_CPPFLAGS) $(MLC_CFLAGS) -Wno-unused-parameter -O1 -o $@ $(filter-out %.h,$^) \
		-lcmocka $(MLC_LIBS)

# Writes a tiny checkpoint of each model type to build/checkpoints/TYPE.
.PHONY: checkpoints
checkpoints: build/write_checkpoints
	@mkdir -p build/checkpoints
	build/write_checkpoints build/checkpoints

build/write_checkpoints: test/tools/write_checkpoints.c test/unit/tiny_pretrained.c \
		test/unit/tiny_pretrained.h $(patsubst %,$(OBJECT_DIR)/src/base/%.o,arena clock context cpu spill)
	$(CC) $(MLC_CPPFLAGS) $(MLC_CFLAGS) -o $@ $(filter-out %.h,$^) $(MLC_LIBS)

build/print_subwords: test/tools/print_subwords.c test/unit/tiny_tokenizers.c \
		$(filter $(OBJECT_DIR)/src/base/% $(OBJECT_DIR)/src/text/%,$(CORE_OBJECTS))
	$(CC) $(MLC_CPPFLAGS) $(MLC_CFLAGS) -O1 -o $@ $^ $(MLC_LIBS)

build/print_embeddings: test/tools/print_embeddings.c $(CORE_OBJECTS)
	$(CC) $(MLC_CPPFLAGS) $(MLC_CFLAGS) -O1 -o $@ $^ $(MLC_LIBS)

# What OpenBLAS gains over our own GEMM, on products of several sizes and on a training step.
build/measure_blas: test/tools/measure_blas.c $(CORE_OBJECTS)
	$(CC) $(MLC_CPPFLAGS) $(MLC_CFLAGS) -O1 -o $@ $^ $(MLC_LIBS)
