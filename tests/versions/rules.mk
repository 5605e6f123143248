# Programs that use the newest driver functions, and some that no driver has yet. They are linked
# against the fake, in each way that the loader can bind a function.

VERSIONS := $(BUILD)/versions
VERSIONS_PROGRAMS := $(addprefix $(VERSIONS)/,newest unknown unknown_sealed)
VERSIONS_LIBRARIES := $(patsubst %,$(VERSIONS)/%.so,plugin dependent base interposer)

test-programs: $(VERSIONS_PROGRAMS) $(VERSIONS_LIBRARIES)

$(VERSIONS)/newest: $(call objects,tests/versions/newest.c)
$(VERSIONS)/unknown $(VERSIONS)/unknown_sealed: $(call objects,tests/versions/unknown.c)
$(VERSIONS)/unknown: private VERSIONS_FLAGS = -Wl,-z,lazy
$(VERSIONS)/unknown_sealed: private VERSIONS_FLAGS = -Wl,-z,now,-z,relro
$(VERSIONS_PROGRAMS): $(call objects,tests/versions/steps.c) $(BUILD)/libsupport.a
$(VERSIONS_LIBRARIES): private VERSIONS_FLAGS = -shared
$(VERSIONS_LIBRARIES): $(VERSIONS)/%.so: $(BUILD)/obj/tests/versions/%.o
$(VERSIONS)/plugin.so: $(VERSIONS)/dependent.so
$(VERSIONS)/dependent.so: $(VERSIONS)/base.so

$(VERSIONS_PROGRAMS) $(VERSIONS_LIBRARIES): $(BUILD)/fakecuda/libcuda.so.1
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) $(VERSIONS_FLAGS) -o $@ $(filter %.o,$^) \
		-Wl,--push-state,--no-as-needed $(abspath $(filter %.so,$^)) -Wl,--pop-state \
		$(filter %.a,$^) -L$(BUILD)/fakecuda -l:libcuda.so.1 -ldl
