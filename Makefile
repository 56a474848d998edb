# `make`, `make install` and `make installcheck` are ordinary PGXS; `make help` lists the rest.

PG_CONFIG ?= pg_config
export PG_CONFIG

include mk/tasks.mk

# A task installs PostgreSQL if need be and then calls make again, so it must start without PGXS.
ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
.DEFAULT_GOAL = all
include mk/sources.mk
include mk/extension.mk
include mk/skos.mk
include mk/unit.mk
include mk/fuzz.mk
include mk/sanitized.mk
endif
