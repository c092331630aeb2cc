#pragma once

#include <array>
#include <initializer_list>
#include <string>

#include "fabscope/gpu/allocator.hpp"

namespace fabscope::gpu {

enum class Need : std::uint8_t { optional, required };

// A vendor's library. It is never unloaded, since its threads outlive any handle.
class Library {
 public:
  // Takes the first name that loads. Throws Failure.
  explicit Library(std::initializer_list<const char*> names);

  // Null where an optional one is absent.
  template <class Function>
  Function* find(const char* symbol, Need need) const {
    return reinterpret_cast<Function*>(address_of(symbol, need));
  }

 private:
  void* address_of(const char* symbol, Need need) const;

  void* handle_ = nullptr;
  std::string name_;
};

// A member of a struct whose first member is `Library library`.
#define FABSCOPE_LOADED_CALL(need, member, symbol, ...) \
  int (*const member)(__VA_ARGS__) = library.find<int(__VA_ARGS__)>(#symbol, Need::need);

// What a call such as cuDeviceGetName writes; empty if it is absent or fails.
std::string text_from(int (*call)(char*, int, int), int device);

std::unique_ptr<Allocator> load_cuda();
std::unique_ptr<Allocator> load_rocm();

}  // namespace fabscope::gpu
