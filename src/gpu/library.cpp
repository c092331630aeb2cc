#include "library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "fabscope/core/text.hpp"

namespace fabscope::gpu {
namespace {

std::string why_none_is_visible(Memory vendor) {
  const auto variables = vendor == Memory::cuda ? std::vector{"CUDA_VISIBLE_DEVICES"}
                                                : std::vector{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                              "CUDA_VISIBLE_DEVICES"};
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable))
      return fmt::format("{}='{}' hides every GPU", variable, printable(value));
  }
  return fmt::format("{} shows no GPU to this job (under Slurm, ask for them with --gpus-per-node)",
                     vendor == Memory::cuda ? "CUDA" : "ROCm");
}

}  // namespace

Library::Library(std::initializer_list<const char*> names) {
  std::string first_error;
  for (const char* name : names) {
    name_ = name;
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (const char* error = dlerror(); first_error.empty() && error != nullptr) first_error = error;
  }
  throw Failure(fmt::format("a GPU library does not load ({})", first_error));
}

void* Library::address_of(const char* symbol, Need need) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr && need == Need::required) throw Failure(fmt::format("{} lacks {}", name_, symbol));
  return address;
}

std::string text_from(int (*call)(char*, int, int), int device) {
  std::array<char, 256> text{};
  return call != nullptr && call(text.data(), text.size() - 1, device) == 0 ? text.data() : "";
}

Allocator& allocator_of(Memory vendor) {
  if (vendor == Memory::cuda) {
    static const std::unique_ptr<Allocator> cuda = load_cuda();
    return *cuda;
  }
  static const std::unique_ptr<Allocator> rocm = load_rocm();
  return *rocm;
}

std::vector<Device> visible_devices(Memory wanted) {
  std::vector<std::string> unloaded;
  std::vector<std::string> causes;
  for (const Memory vendor : {Memory::cuda, Memory::rocm}) {
    if (wanted != Memory::gpu && wanted != vendor) continue;
    std::vector<std::string>* troubles = &unloaded;
    try {
      Allocator& allocator = allocator_of(vendor);
      troubles = &causes;
      if (std::vector<Device> devices = allocator.devices(); !devices.empty()) return devices;
      causes.push_back(why_none_is_visible(vendor));
    } catch (const Failure& failure) {
      troubles->emplace_back(failure.what());
    }
  }
  // A library that is there says more than the other vendor's absence.
  throw Failure(join(causes.empty() ? unloaded : causes, ", and "));
}

}  // namespace fabscope::gpu
