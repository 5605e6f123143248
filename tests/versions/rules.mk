# Programs that use the newest driver functions, and some that no driver has yet. They are linked
# against the fake, in each way that the loader can bind a function.

VERSIONS := $(BUILD)/versions
VERSIONS_PROGRAMS := $(addprefix $(VERSIONS)/,newest unknown unknown_sealed)
VERSIONS_LIBRARIES := $(patsubst %,$(VERSIONS)/%.so,plugin dependent base interposer)
VERSIONS_LONE := $(VERSIONS)/lone.so # the plugin without its dependencies, which call dlsym

test-programs: $(VERSIONS_PROGRAMS) $(VERSIONS_LIBRARIES) $(VERSIONS_LONE)

$(VERSIONS)/newest: $(call objects,tests/versions/newest.c)
$(VERSIONS)/unknown $(VERSIONS)/unknown_sealed: $(call objects,tests/versions/unknown.c)
$(VERSIONS)/unknown: private VERSIONS_FLAGS = -Wl,-z,lazy -rdynamic
$(VERSIONS)/unknown_sealed: private VERSIONS_FLAGS = -Wl,-z,now,-z,relro
$(VERSIONS_PROGRAMS): $(call objects,tests/versions/steps.c) $(BUILD)/libsupport.a
$(VERSIONS_LIBRARIES) $(VERSIONS_LONE): private VERSIONS_FLAGS = -shared
$(VERSIONS_LIBRARIES): $(VERSIONS)/%.so: $(BUILD)/obj/tests/versions/%.o
$(VERSIONS_LONE): $(call objects,tests/versions/plugin.c)
$(VERSIONS)/plugin.so: $(VERSIONS)/dependent.so
$(VERSIONS)/dependent.so: $(VERSIONS)/base.so

$(VERSIONS_PROGRAMS) $(VERSIONS_LIBRARIES) $(VERSIONS_LONE): $(BUILD)/fakecuda/libcuda.so.1
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) $(VERSIONS_FLAGS) -o $@ $(filter %.o,$^) \
		-Wl,--push-state,--no-as-needed $(abspath $(filter %.so,$^)) -Wl,--pop-state \
		$(filter %.a,$^) -L$(BUILD)/fakecuda -l:libcuda.so.1 -ldl
