# Generated programs, the fault sweep's program and the soak.

DIFFERENTIAL_PROGRAMS := $(addprefix $(BUILD)/differential/,random_programs soak fault_tour)
DIFFERENTIAL_CORE := $(call objects,$(addprefix tests/differential/,actor.c buffer.c call.c \
	order.c steps.c transfer.c world.c))

test-programs: $(DIFFERENTIAL_PROGRAMS)
gpu-programs: $(filter-out %/fault_tour,$(DIFFERENTIAL_PROGRAMS))

$(BUILD)/differential/fault_tour: $(call objects,tests/differential/faults.c)
$(DIFFERENTIAL_PROGRAMS): $(BUILD)/differential/%: $(BUILD)/obj/tests/differential/%.o \
		$(DIFFERENTIAL_CORE) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -rdynamic -o $@ $(filter %.o,$^) \
		$(BUILD)/libsupport.a -ldl

# 100,000 programs and a million copies; with --gpu in PYTEST_ARGS, a minute's soak.
.PHONY: test-long
test-long: library fakecuda $(DIFFERENTIAL_PROGRAMS)
	$(Q)DIFFERENTIAL_LONG=1 $(PYTEST) $(PYTEST_PARALLEL) tests/differential $(PYTEST_ARGS)

# A sanitizer calls these interposers before its own state exists.
$(call objects,tests/differential/faults.c): SANITIZE_FLAGS :=
