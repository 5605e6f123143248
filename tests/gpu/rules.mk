# A program on NVIDIA's CUDA 12 runtime, fetched with pip. $(CUDA12) then holds all that it needs,
# so it can be made on one machine and run on another. Its test is skipped without it.

CUDA12 := $(BUILD)/cuda12
CUDA12_PACKAGE ?= nvidia-cuda-runtime-cu12==12.6.77

.PHONY: cuda12-program
cuda12-program: $(CUDA12)/runtime_copies

$(CUDA12)/libcudart.so.12:
	$(call show,PIP,$(CUDA12_PACKAGE)) $(PYTHON) -m pip install -q --no-deps --upgrade \
		--target $(CUDA12)/package $(CUDA12_PACKAGE)
	$(Q)cp $(CUDA12)/package/nvidia/cuda_runtime/lib/libcudart.so.12 $@
	$(Q)rm -rf $(CUDA12)/package

$(CUDA12)/runtime_copies: $(call objects,tests/gpu/programs/runtime_copies.c) \
		$(BUILD)/libsupport.a $(CUDA12)/libcudart.so.12
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN' -o $@ $^ -ldl

test-programs: $(BUILD)/bench/lose_copies.so
$(BUILD)/bench/lose_copies.so: $(call objects,tests/gpu/programs/lose_copies.c)
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -o $@ $^ -ldl
