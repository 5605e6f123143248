# A thousand epochs, a hundred killed workers, 800 random programs, and all of added workers.
.PHONY: test-long-dataloader
test-long: test-long-dataloader
test-long-dataloader: library fakecuda
	$(Q)LONG_TESTS=1 $(PYTEST) $(PYTEST_PARALLEL) tests/dataloader \
		-k 'nothing_grows or random_programs or test_workers_' $(PYTEST_ARGS)
