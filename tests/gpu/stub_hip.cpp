#include "stub_memory.hpp"

namespace {

std::vector<int> gpus() { return stub::visible_gpus("HIP_VISIBLE_DEVICES"); }
std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are the vendor's.
extern "C" {

int hipGetDeviceCount(int* count) {
  *count = static_cast<int>(gpus().size());
  return *count > 0 ? 0 : stub::no_device;
}
int hipDeviceGetPCIBusId(char* text, int size, int ordinal) {
  return stub::write_bus_id(text, size, gpus().at(ordinal));
}
int hipSetDevice(int ordinal) {
  return ordinal >= 0 && ordinal < std::ssize(gpus()) ? 0 : stub::invalid_value;
}
int hipMalloc(void** start, std::size_t bytes) {
  std::uint64_t address = 0;
  const int status = stub::memory().allocate(address, bytes);
  *start = reinterpret_cast<void*>(address);
  return status;
}
int hipFree(void* start) { return stub::memory().free(address_of(start)); }
int hipMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  if (kind == 1) return stub::memory().write(address_of(to), from, bytes);
  return kind == 2 ? stub::memory().read(to, address_of(from), bytes) : stub::invalid_value;
}
int hsa_amd_portable_export_dmabuf(const void* start, std::size_t bytes, int* descriptor,
                                   std::uint64_t* offset) {
  *offset = 0;
  return stub::memory().export_range(descriptor, address_of(start), bytes);
}
}
// NOLINTEND(readability-identifier-naming)
