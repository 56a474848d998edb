# `make`, `make install` and `make installcheck` are ordinary PGXS; `make help` lists the rest.

PG_CONFIG ?= pg_config
export PG_CONFIG

# Where the sources are. PGXS works this out in the same way, but too late for the wildcards.
TOP := $(patsubst %/,%,$(or $(VPATH),$(dir $(firstword $(MAKEFILE_LIST)))))
# The files there that match the patterns, by the names under which VPATH finds them.
sources = $(sort $(patsubst $(TOP)/%,%,$(wildcard $(addprefix $(TOP)/,$(1)))))

include $(TOP)/mk/tasks.mk

# A task installs PostgreSQL if need be and then calls make again, so it must start without PGXS.
ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
.DEFAULT_GOAL = all
include $(patsubst %,$(TOP)/mk/%.mk,sources extension skos unit fuzz sanitized)
endif
