# The fake driver, and one that poses as CUDA 11.4. fakecuda.h says how to use them.

FAKECUDA := $(BUILD)/fakecuda/libcuda.so.1
FAKECUDA_OLD := $(BUILD)/fakecuda/old/libcuda.so.1
FAKECUDA_ENTRIES := $(call objects,tests/fakecuda/entries.c)
FAKECUDA_OLD_ENTRIES := $(BUILD)/obj/tests/fakecuda/entries_old.o
FAKECUDA_CORE := $(filter-out $(FAKECUDA_ENTRIES),$(call objects,$(wildcard tests/fakecuda/*.c)))

.PHONY: fakecuda
fakecuda: $(FAKECUDA) $(FAKECUDA_OLD)
test-programs: fakecuda

$(FAKECUDA): $(FAKECUDA_ENTRIES)
$(FAKECUDA_OLD): $(FAKECUDA_OLD_ENTRIES)
# -Bsymbolic: cuGetProcAddress hands out the driver's own functions, not a preloaded library's.
$(FAKECUDA) $(FAKECUDA_OLD): $(FAKECUDA_CORE)
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic \
		-Wl,-z,nodelete $(if $(SANITIZE),,-Wl,-z,defs) -o $@ $^ -ldl

$(FAKECUDA_OLD_ENTRIES): tests/fakecuda/entries.c
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(ALL_CPPFLAGS) -DDRIVER_VERSION=11040 $(ALL_CFLAGS) \
		-MMD -MP -c -o $@ $<

test-programs gpu-programs: $(BUILD)/fakecuda/probe
$(BUILD)/fakecuda/probe: $(call objects,tests/fakecuda/checks/probe.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl
