# `make lint` checks; `make format` rewrites. Use -j: clang-tidy runs file by file, and only again
# when the file, any header or the settings have changed.

CUDA_HOME ?= /usr/local/cuda
find_sources = $(sort $(shell find $(1) -type f \( $(2) \) 2>/dev/null))
LINT_C = $(call find_sources,shim tools tests examples,-name '*.[ch]' -o -name '*.cu')
LINT_SHELL = .ci/run $(call find_sources,.ci tools tests examples,-name '*.sh' -o -name '*.sbatch')
LINT_PYTHON_SOURCE = $(call find_sources,tools examples,-name '*.py')
LINT_PYTHON_EMBEDDED = $(call find_sources,shim,-name '*.py')

.PHONY: lint lint-format lint-layers lint-tidy lint-python lint-types lint-shell format
lint: lint-format lint-layers lint-python lint-types lint-shell lint-tidy

lint-format:
	$(call show,LINT,clang-format) clang-format --dry-run --Werror $(LINT_C)

lint-layers:
	$(call show,LINT,layers) $(PYTHON) tools/lint/layers.py

lint-python:
	$(call show,LINT,ruff) $(PYTHON) -m ruff check --quiet .
	$(Q)$(PYTHON) -m ruff format --quiet --check .

# The library's Python is checked apart, so that its module names cannot clash with the tools'.
lint-types:
	$(call show,LINT,mypy) $(PYTHON) -m mypy $(LINT_PYTHON_SOURCE)
	$(if $(LINT_PYTHON_EMBEDDED),$(Q)$(PYTHON) -m mypy $(LINT_PYTHON_EMBEDDED))

lint-shell:
	$(call show,LINT,shellcheck) shellcheck $(LINT_SHELL)

format:
	$(Q)clang-format -i $(LINT_C)
	$(Q)$(PYTHON) -m ruff format --quiet .

ifneq ($(filter lint%,$(MAKECMDGOALS)),)
# Programs on the CUDA runtime can be analysed only where its headers are.
LINT_NO_HEADERS := $(if $(wildcard $(CUDA_HOME)/include/cuda_runtime_api.h),,\
	$(shell grep -lE 'include <cuda' $(LINT_C)))
lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out $(LINT_NO_HEADERS),$(filter %.c,$(LINT_C))))
	$(if $(LINT_NO_HEADERS),@echo 'No CUDA toolkit: clang-tidy skipped $(LINT_NO_HEADERS)')

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(LINT_C))
	@mkdir -p $(@D)
	$(call show,TIDY,$<) clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -Itools/feedshim \
		-isystem $(CUDA_HOME)/include -std=c11 -Wall -Wextra -fno-caret-diagnostics
	@touch $@
endif
