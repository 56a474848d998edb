# The C sources, and the flags that the extension, the unit tests and clang-tidy have in common.

SOURCES := $(call sources,src/*/*.c src/*/*/*.c)
PG_SOURCES := $(filter src/pg/%,$(SOURCES))
CORE_SOURCES := $(filter-out src/pg/%,$(SOURCES))

XML_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell xml2-config --cflags))
MLC_CPPFLAGS = -I$(TOP)/src -D_GNU_SOURCE -DXXH_INLINE_ALL= $(XML_CPPFLAGS)
MLC_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wmissing-prototypes -Wvla \
	-Wno-declaration-after-statement -fopenmp-simd -fno-trapping-math
MLC_LIBS = -lutf8proc -ljansson -lxml2 -pthread -ldl -lm

# Both are empty where raptor is absent. Only mlcseq-skos uses it.
RAPTOR_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags raptor2 2>/dev/null))
RAPTOR_LIBS := $(shell pkg-config --libs raptor2 2>/dev/null)

# A newer compiler's warnings must not stop an installation, so only the tests set WERROR=1.
# Each setting has its own objects: otherwise a warning in an earlier build would go unnoticed.
ifeq ($(WERROR),1)
MLC_CFLAGS += -Werror
OBJECT_DIR = build/objects-werror
else
OBJECT_DIR = build/objects
endif

# Writes $(1) to the target only if it differs, so that dependants rebuild when flags or lists do.
define record
@mkdir -p $(@D)
@text='$(subst ','\'',$(1))'; [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@
endef

.PHONY: FORCE
FORCE:
