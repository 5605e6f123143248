.PHONY: bench-merge bench-watch
bench-merge: command
	$(Q)$(PYTHON) tests/reports/merge_benchmark.py $(BUILD)/feedshim

bench-watch: command
	$(Q)$(PYTHON) tests/reports/watch_benchmark.py $(BUILD)/feedshim
