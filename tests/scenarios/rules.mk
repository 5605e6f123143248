SCENARIO_PROGRAMS := $(BUILD)/scenarios/scenario $(BUILD)/scenarios/linked
test-programs gpu-programs: $(SCENARIO_PROGRAMS)

$(BUILD)/scenarios/scenario: $(call objects,$(wildcard tests/scenarios/program/*.c)) \
		$(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

# Linked against the fake, which has the real driver's soname: either serves at run time.
$(BUILD)/scenarios/linked: $(call objects,tests/scenarios/linked.c) $(BUILD)/libsupport.a \
		$(BUILD)/fakecuda/libcuda.so.1
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o %.a,$^) \
		-L$(BUILD)/fakecuda -l:libcuda.so.1

SCENARIO_LIBRARIES := $(BUILD)/scenarios/plugin.so $(BUILD)/scenarios/thread_locals.so
test-programs: $(BUILD)/scenarios/loader_lock $(SCENARIO_LIBRARIES)

$(BUILD)/scenarios/loader_lock: $(call objects,tests/scenarios/loader_lock.c) \
		$(BUILD)/libsupport.a $(BUILD)/fakecuda/libcuda.so.1
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -rdynamic -o $@ $(filter %.o %.a,$^) \
		-L$(BUILD)/fakecuda -l:libcuda.so.1 -ldl

$(SCENARIO_LIBRARIES): $(BUILD)/scenarios/%.so: $(BUILD)/obj/tests/scenarios/%.o
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -o $@ $^

# For tests/loading/test_moves.py, which also runs on the release builds.
loading-programs: $(BUILD)/loading/moves $(BUILD)/loading/libearly_move.so

$(BUILD)/loading/moves: $(call objects,tests/loading/moves.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

$(BUILD)/loading/libearly_move.so: $(call objects,tests/loading/early_move.c)
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -Wl,-z,now -o $@ $^
