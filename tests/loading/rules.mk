# Programs and libraries that load, and look up, as the hosts of feedshim do.

LOADING := $(BUILD)/loading
loading_object = $(call objects,tests/loading/$(1).c)
LOADING_EXECUTABLES := $(addprefix $(LOADING)/,dlsym_probe forwarding lookups round_trip)
LOADING_LIBRARIES := $(patsubst %,$(LOADING)/lib%.so,link link2 plugin namesake interposer)
LOADING_DRIVERS := $(LOADING)/recorder/libcuda.so.1 $(LOADING)/old/libcuda.so.1

.PHONY: loading-programs
test-programs gpu-programs: loading-programs
loading-programs: library $(LOADING_EXECUTABLES) $(LOADING_LIBRARIES) $(LOADING_DRIVERS) \
	$(LOADING)/print_options

# As in the real driver, the functions' own addresses are not interposed.
$(LOADING_DRIVERS): private LOADING_FLAGS = -Wl,-soname,libcuda.so.1,-Bsymbolic
$(LOADING)/old/libcuda.so.1: private LOADING_FLAGS += -Wl,--version-script=$(filter %.map,$^)
$(LOADING)/old/libcuda.so.1: tests/loading/old_driver.map
$(LOADING_DRIVERS): $(call loading_object,recorder)

$(LOADING)/libplugin.so: private LOADING_FLAGS = -L$(LOADING) -Wl,--no-as-needed -llink \
	$(LOADING)/recorder/libcuda.so.1
$(LOADING)/libplugin.so: $(call loading_object,plugin) $(LOADING)/liblink.so $(LOADING_DRIVERS)
$(LOADING)/liblink.so $(LOADING)/liblink2.so: $(call loading_object,link)
$(LOADING)/libnamesake.so: $(call loading_object,namesake)
$(LOADING)/libinterposer.so: $(call loading_object,interposer)

$(LOADING_LIBRARIES) $(LOADING_DRIVERS):
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(LOADING_FLAGS) -ldl

$(LOADING)/round_trip: $(BUILD)/libsupport.a
$(LOADING)/print_options: $(BUILD)/obj/libcommon.a
$(LOADING_EXECUTABLES) $(LOADING)/print_options: $(LOADING)/%: $(BUILD)/obj/tests/loading/%.o
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

# Libraries for RTLD_DEEPBIND and dlmopen, in a folder that only RUNPATH leads to.
HIDDEN := $(LOADING)/hidden
HIDDEN_LIBRARIES := $(patsubst %,$(HIDDEN)/%.so,lookups links opener bare dependent)
loading-programs: $(LOADING)/isolation $(HIDDEN_LIBRARIES)

$(LOADING)/isolation: $(call objects,tests/loading/isolation.c tests/versions/steps.c) \
		$(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -rdynamic -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/hidden' \
		-o $@ $^ -ldl

$(HIDDEN)/lookups.so $(HIDDEN)/bare.so: $(call loading_object,hidden_lookups)
$(HIDDEN)/bare.so: private LOADING_FLAGS = -nostartfiles
$(HIDDEN)/links.so: $(call loading_object,hidden_links) $(LOADING_DRIVERS)
$(HIDDEN)/links.so: private LOADING_FLAGS = -Wl,-z,lazy $(LOADING)/recorder/libcuda.so.1
$(HIDDEN)/opener.so: $(call loading_object,hidden_opener)
$(HIDDEN)/dependent.so: $(call loading_object,link) $(HIDDEN)/lookups.so
$(HIDDEN)/dependent.so: private LOADING_FLAGS = -L$(HIDDEN) -Wl,--no-as-needed -l:lookups.so
$(HIDDEN_LIBRARIES):
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN' -o $@ \
		$(filter %.o,$^) $(LOADING_FLAGS) -ldl
