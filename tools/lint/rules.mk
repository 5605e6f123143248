# `make lint` checks; `make format` rewrites. Use -j: clang-tidy runs file by file, and only again
# when the file, any header or the settings have changed.

CUDA_HOME ?= /usr/local/cuda
find_sources = $(sort $(shell find $(1) -type f \( $(2) \) 2>/dev/null))
LINT_C = $(call find_sources,shim tools tests examples,-name '*.[ch]' -o -name '*.cu')
LINT_SHELL = .ci/run $(call find_sources,.ci tools tests examples,-name '*.sh' -o -name '*.sbatch')
LINT_PYTHON_SOURCE = $(call find_sources,tools examples,-name '*.py')

.PHONY: lint lint-format lint-tidy lint-python lint-types lint-shell format
lint: lint-format lint-python lint-types lint-shell lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(LINT_C)

lint-python:
	$(PYTHON) -m ruff check --quiet .
	$(PYTHON) -m ruff format --quiet --check .

lint-types:
	@$(PYTHON) -m mypy $(LINT_PYTHON_SOURCE)

lint-shell:
	shellcheck $(LINT_SHELL)

format:
	@clang-format -i $(LINT_C)
	$(PYTHON) -m ruff format --quiet .

ifneq ($(filter lint%,$(MAKECMDGOALS)),)
# Programs on the CUDA runtime can be analysed only where its headers are.
LINT_NO_HEADERS := $(if $(wildcard $(CUDA_HOME)/include/cuda_runtime_api.h),,\
	$(shell grep -lE 'include <cuda' $(LINT_C)))
lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out $(LINT_NO_HEADERS),$(filter %.c,$(LINT_C))))
	$(if $(LINT_NO_HEADERS),@echo 'No CUDA toolkit: clang-tidy skipped $(LINT_NO_HEADERS)')

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(LINT_C))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -Itools/feedshim -isystem $(CUDA_HOME)/include \
		-std=c11 -Wall -Wextra -fno-caret-diagnostics
	@touch $@
endif
