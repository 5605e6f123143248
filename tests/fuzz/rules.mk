# `make fuzz` needs clang. What it learns stays in $(BUILD)/fuzz/corpus for the next run.

FUZZ_CC ?= clang
FUZZ_RUNS ?= 100000
FUZZ_SOURCES := tests/fuzz/options.c \
	$(patsubst %,shim/common/%.c,options units path_pattern ranks sysfs text strbuf log safe_write)

.PHONY: fuzz
fuzz: $(BUILD)/fuzz/options
	@mkdir -p $(<D)/corpus
	$(Q)$< -runs=$(FUZZ_RUNS) -max_len=5000 -verbosity=0 -print_final_stats=1 \
		-dict=tests/fuzz/options.dict -artifact_prefix=$(<D)/ $(<D)/corpus >$(<D)/log 2>&1 || \
		{ tail -n 60 $(<D)/log; exit 1; }
	@grep executed_units $(<D)/log

$(BUILD)/fuzz/options: $(FUZZ_SOURCES) $(wildcard shim/common/*.h)
	@mkdir -p $(@D)
	$(call show,CC,$@) $(FUZZ_CC) $(ALL_CPPFLAGS) -std=c11 -Wall -Wextra $(if $(WERROR),-Werror) -O1 -g \
		-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o $@ $(FUZZ_SOURCES)
