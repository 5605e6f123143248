.PHONY: bench-merge
bench-merge: command
	$(PYTHON) tests/reports/merge_benchmark.py $(BUILD)/feedshim
