NVCC ?= nvcc

DRIVER_LOOP := $(BUILD)/examples/driver_loop
RUNTIME_LOOPS := $(addprefix $(BUILD)/examples/loop-,static shared per-thread)

.PHONY: demo demo-programs
demo: demo-programs
	@examples/demo.sh $(BUILD)

demo-programs: library $(DRIVER_LOOP) $(BUILD)/fakecuda/libcuda.so.1
test-programs: demo-programs
gpu-programs: $(DRIVER_LOOP) $(RUNTIME_LOOPS)

$(DRIVER_LOOP): $(call objects,examples/driver_loop.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

# The toolkit's own library folder need not be on the loader's path.
CUDA_RUNTIME_FOLDER = $(dir $(realpath $(shell command -v $(NVCC))))../lib64
$(BUILD)/examples/loop-static: LOOP_FLAGS = --cudart=static
$(BUILD)/examples/loop-shared: LOOP_FLAGS = --cudart=shared -Xlinker=-rpath=$(CUDA_RUNTIME_FOLDER)
$(BUILD)/examples/loop-per-thread: LOOP_FLAGS = --default-stream=per-thread

$(RUNTIME_LOOPS): examples/loop.cu
	@mkdir -p $(@D)
	$(call show,NVCC,$@) $(NVCC) -O2 $(LOOP_FLAGS) -o $@ $<
