#include <atomic>

#include "stub_memory.hpp"

namespace {

std::atomic<bool> started = false;
thread_local void* current_context = nullptr;

std::vector<int> gpus() { return stub::visible_gpus("CUDA_VISIBLE_DEVICES"); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are the vendor's.
extern "C" {

int cuInit(unsigned /*flags*/) {
  started = !gpus().empty();
  return started ? 0 : stub::no_device;
}
int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(gpus().size());
  return started ? 0 : stub::invalid_value;
}
int cuDeviceGet(int* device, int ordinal) {
  if (!started || ordinal < 0 || ordinal >= std::ssize(gpus())) return stub::invalid_value;
  *device = gpus()[ordinal];
  return 0;
}
int cuDeviceGetPCIBusId(char* text, int size, int device) { return stub::write_bus_id(text, size, device); }
int cuDeviceGetName(char* text, int size, int /*device*/) {
  return std::snprintf(text, size, "stub") > 0 ? 0 : 1;
}
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int integrated = 18;
  *value = attribute != integrated || std::getenv("STUB_GPU_INTEGRATED") != nullptr ? 1 : 0;
  return 0;
}
int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &started;
  return 0;
}
int cuCtxSetCurrent(void* context) {
  current_context = context;
  return 0;
}
int cuMemAlloc_v2(std::uint64_t* address, std::size_t bytes) {
  return current_context == nullptr ? stub::invalid_context : stub::memory().allocate(*address, bytes);
}
int cuMemFree_v2(std::uint64_t address) { return stub::memory().free(address); }
int cuMemcpyHtoD_v2(std::uint64_t to, const void* from, std::size_t bytes) {
  return current_context == nullptr ? stub::invalid_context : stub::memory().write(to, from, bytes);
}
int cuMemcpyDtoH_v2(void* to, std::uint64_t from, std::size_t bytes) {
  return current_context == nullptr ? stub::invalid_context : stub::memory().read(to, from, bytes);
}
int cuMemGetHandleForAddressRange(int* descriptor, std::uint64_t address, std::size_t bytes, int kind,
                                  std::uint64_t flags) {
  const bool is_valid = kind == 1 && flags == 0 && bytes % sysconf(_SC_PAGESIZE) == 0;
  return is_valid ? stub::memory().export_range(descriptor, address, bytes) : stub::invalid_value;
}
}
// NOLINTEND(readability-identifier-naming)
