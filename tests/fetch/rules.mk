# Many more seeds, and every colour.
.PHONY: test-long-fetch test-fetch-aarch64 fetch-cross-programs
test-long: test-long-fetch
test-long-fetch: library fakecuda
	$(Q)LONG_TESTS=1 $(PYTEST) $(PYTEST_PARALLEL) tests/fetch $(PYTEST_ARGS)

# The Check suites of shim/fetch/, cross-built, under qemu.
FETCH_SUITES := test_fetch_pixels test_fetch_files
FETCH_CROSS_PROGRAMS := $(FETCH_SUITES:%=$(BUILD)/cross/%)
fetch-cross-programs: $(FETCH_CROSS_PROGRAMS)

$(FETCH_CROSS_PROGRAMS): $(BUILD)/cross/%: tests/unit/%.c tests/fetch/cross/unit.c $(UNIT_ARCHIVE)
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -Itests/fetch/cross $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^

test-aarch64: test-fetch-aarch64
test-fetch-aarch64: release-aarch64
	$(Q)$(MAKE) $(AARCH64_FLAGS) fetch-cross-programs
	$(Q)for suite in $(FETCH_SUITES); do \
		folder=$$(mktemp -d) && (cd "$$folder" && qemu-aarch64 -L $(abspath $(AARCH64_SYSROOT)) \
			$(abspath $(BUILD))/aarch64/cross/$$suite); \
		status=$$?; rm -r "$$folder"; [ $$status = 0 ] || exit 1; \
	done
