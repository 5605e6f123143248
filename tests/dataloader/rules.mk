# A thousand epochs, a hundred killed workers and 800 random programs.
.PHONY: test-long-dataloader
test-long: test-long-dataloader
test-long-dataloader: library fakecuda
	$(Q)LONG_TESTS=1 $(PYTEST) $(PYTEST_PARALLEL) tests/dataloader \
		-k 'nothing_grows or random_programs' $(PYTEST_ARGS)
