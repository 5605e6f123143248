# `make deps` installs what the tests need; `make deps DEPS=ci` adds what .ci/run needs.

# `make demo` installs a C compiler if there is none.
DEPS ?= $(if $(filter deps,$(MAKECMDGOALS)),test,demo)

# Where install.sh, lacking root, unpacked Check and Jansson.
-include $(wildcard .deps/config.mk)

.PHONY: deps
deps:
	@:

# Make looks for compilers and libraries while it reads its rules. So the install runs as the
# remaking of an included file: first of all, and Make then starts over, even with -j.
ifneq ($(filter deps demo,$(MAKECMDGOALS)),)
ifeq ($(MAKE_RESTARTS)$(findstring n,$(firstword -$(MAKEFLAGS))),)
$(shell mkdir -p $(BUILD) && touch -d @1 $(BUILD)/deps.mk)
include $(BUILD)/deps.mk
$(BUILD)/deps.mk: tools/deps/install.sh
	@CC='$(CC)' PYTHON='$(PYTHON)' $< $(DEPS)
	@touch $@
endif
endif

# The DataLoader's tests on the oldest and the newest PyTorch. Neither has the Trainer or Lightning,
# whose tests run in `make test`.
PYTORCH_TESTS := test-pytorch-oldest test-pytorch-newest

.PHONY: test-pytorch-versions $(PYTORCH_TESTS) deps-pytorch-versions
test-pytorch-versions: $(PYTORCH_TESTS)

# In turn, since they share a package cache.
deps-pytorch-versions:
	$(Q)tools/deps/pytorch.sh oldest && tools/deps/pytorch.sh newest

$(PYTORCH_TESTS): test-pytorch-%: test-programs deps-pytorch-versions
	$(Q)$(PYTEST) --torch-python=.deps/torch-$*/bin/python tests/dataloader $(PYTEST_ARGS)
	$(Q)$(PYTEST) --torch-python=.deps/torch-$*/bin/python tests/fetch -m any_version $(PYTEST_ARGS)
