# Every folder hangs what its tests need on `test-programs` (fake driver) or `gpu-programs`.

PYTHON ?= $(firstword $(wildcard $(CURDIR)/.venv/bin/python) python3)
PYTEST_ARGS ?=
TEST_JOBS ?= auto

PYTEST = $(PYTHON) -m pytest -q --build=$(BUILD)
PYTEST_PARALLEL = $(shell $(PYTHON) -c 'import xdist' 2>/dev/null && echo --numprocesses=$(TEST_JOBS))

# An archive, so that each suite links only the modules that it reaches.
UNIT_ARCHIVE := $(BUILD)/unit/libfeedshim-core.a
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
UNIT_SUPPORT := $(call objects,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
CHECK_LIBS ?= $(shell pkg-config --libs check)
UNIT_LIBS = $(CHECK_LIBS) $(JANSSON_LIBS) -ldl -lm

.PHONY: test test-unit test-python test-binaries test-programs gpu-programs test-gpu
test-programs gpu-programs: all
test-binaries: test-programs $(UNIT_PROGRAMS)

test: test-unit test-python
test-python: test-programs
	$(Q)$(PYTEST) $(PYTEST_PARALLEL) $(if $(SANITIZE),-m sanitize) $(PYTEST_ARGS)

test-gpu: gpu-programs
	$(Q)$(PYTEST) --gpu $(PYTEST_ARGS)

test-unit: $(UNIT_PROGRAMS)
	@status=0; for suite in $^; do CK_DEFAULT_TIMEOUT=60 $$suite || status=1; done; exit $$status

$(UNIT_ARCHIVE): $(filter-out $(BUILD)/obj/shim/hooks/%,$(LIBRARY_OBJECTS))
	@mkdir -p $(@D)
	$(call show,AR,$@) rm -f $@ && $(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(UNIT_ARCHIVE)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(UNIT_ARCHIVE) $(UNIT_LIBS)
$(BUILD)/unit/test_ratio: $(call objects,tools/bench/native/ratio.c)
$(BUILD)/unit/test_ahead: | $(BUILD)/fakecuda/libcuda.so.1
