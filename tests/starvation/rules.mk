test-programs gpu-programs: $(BUILD)/starvation/loop $(BUILD)/starvation/libsteps.so

$(BUILD)/starvation/loop: $(call objects,tests/starvation/loop.c tests/starvation/plan.c) \
		$(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

$(BUILD)/starvation/libsteps.so: $(call objects,tests/starvation/steps.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -o $@ $^ -ldl

test-programs: $(BUILD)/starvation/stuck
$(BUILD)/starvation/stuck: $(call objects,tests/starvation/stuck.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl
