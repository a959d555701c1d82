# make, make install, make installcheck, make clean: as for any PGXS extension.
#
# These install what is missing, and run on throwaway servers:
#   make demo                     a short tour, with timings
#   make shell                    psql on the tour's data
#   make test [ONLY='name ...']   unit, regression, isolation and TAP tests
#        [JOBS=2]                 ... with this many TAP files at a time
#   make test-asserts [ONLY=...]  all but the TAP tests, with assertions
#   make sanitize [ONLY=...]      ... and with ASan and UBSan
#   make soak [DURATION=60]       readers, writers, DDL and crashes at once
#        [SEED=n]
#   make bench [ONLY='n ...']     speed beside plain SQL, Redis and pgpool-II
#        [TRACES=folder]          ... and hit ratios on these access traces
#        [CHART=file.svg]         ... and a chart of the results
#        [ONLY=forum]             views with joins, under writes
#        [ONLY=grid CELLS=regex]  many small cases, with the worst ten last
#        [ONLY=caches]            migrations and memory with thousands of caches
#   make deb, make dist           a Debian package, a PGXN archive, in dist/
#   make test-packages            install from those and from git, and try each
#   make lint, make format        check all sources; reformat the C files
#
# PG_CONFIG selects the PostgreSQL installation.  For the goals above but
# test-asserts and sanitize, PG=15 to PG=18 installs and selects that version.

checkout := $(dir $(firstword $(MAKEFILE_LIST)))
files = $(sort $(patsubst $(checkout)%,%,$(wildcard $(addprefix $(checkout),$(1)))))

EXTENSION = cachethru
MODULE_big = cachethru
OBJS = $(patsubst %.c,%.o,$(call files,cachethru.c src/*.c src/*/*.c))
DATA = $(call files,sql/cachethru--*.sql)

PG_CPPFLAGS = -I$(srcdir)/src
# Calls between our own files then skip the PLT, and cannot collide with
# another library's names.
PG_CFLAGS = -fvisibility=hidden
# A function that some minor release lacks must fail the build, not the server.
PG_CFLAGS += -Werror=implicit-function-declaration
# A hit is a few dozen nanoseconds, spread over small functions in many files.
PG_CFLAGS += -flto=auto

REGRESS = $(basename $(notdir $(filter-out $(DATA),$(call files,sql/*.sql))))
REGRESS_OPTS = --load-extension=cachethru
ISOLATION = $(basename $(notdir $(call files,test/isolation/specs/*.spec)))
ISOLATION_OPTS = --load-extension=cachethru --inputdir=$(srcdir)/test/isolation
ENCODING = UTF8
NO_LOCALE = 1
UNIT_TESTS = $(basename $(call files,test/unit/*.c))
EXTRA_CLEAN = test-results $(UNIT_TESTS)

SCRIPTED = demo shell test test-asserts sanitize soak bench deb dist \
	test-packages lint format

# The scripted goals must work before pg_config is installed.
ifneq ($(filter-out $(SCRIPTED),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# PostgreSQL 15 leaves PGDLLEXPORT empty, which would hide everything.
ifeq ($(MAJORVERSION),15)
override CPPFLAGS += '-DPGDLLEXPORT=__attribute__((visibility("default")))'
endif

# PGXS tracks no headers, and makes no subdirectories in a VPATH build.
objdirs = $(sort $(dir $(abspath $(OBJS))))
$(OBJS) $(OBJS:.o=.bc): $(call files,src/*.h src/*/*.h) | $(objdirs)
$(objdirs):
	$(MKDIR_P) $@

# A unit test includes the file that it tests.  The linker drops the functions
# that it does not call, and with them their need for the server.
.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
$(UNIT_TESTS): %: %.c $(call files,test/unit/*.h src/*.h src/shmem/*)
	$(MKDIR_P) $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -ffunction-sections -Wl,--gc-sections $< -o $@
endif

.PHONY: $(SCRIPTED)
$(SCRIPTED):
	@exec $(checkout)scripts/$@.sh $(ONLY)
