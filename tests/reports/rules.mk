.PHONY: bench-merge
bench-merge: command
	$(Q)$(PYTHON) tests/reports/merge_benchmark.py $(BUILD)/feedshim
