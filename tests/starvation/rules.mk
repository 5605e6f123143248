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

test-programs gpu-programs: $(BUILD)/starvation/shapes $(BUILD)/starvation/libfile_server.so
$(BUILD)/starvation/shapes: $(call objects,tests/starvation/shapes.c) $(BUILD)/libsupport.a \
		| $(BUILD)/starvation/libmpi.so
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -L$(@D) -lmpi -Wl,-rpath,'$$ORIGIN' -ldl

$(BUILD)/starvation/libmpi.so $(BUILD)/starvation/libfile_server.so: \
		$(BUILD)/starvation/lib%.so: $(BUILD)/obj/tests/starvation/%.o
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -o $@ $^
