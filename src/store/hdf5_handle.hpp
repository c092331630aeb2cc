#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "column.hpp"

namespace fabscope::store {

// Held around every use of HDF5, which may be built without thread safety. A thread may hold it twice.
class Hdf5Lock {
 public:
  Hdf5Lock();

 private:
  std::lock_guard<std::recursive_mutex> guard_;
};

// Throws a StoreError for a negative result, with the innermost cause that HDF5 gives.
hid_t checked(hid_t result, const std::string& subject);

// Owns an HDF5 identifier of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, const std::string& subject) : id_(checked(id, subject)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (!valid()) return;
    const Hdf5Lock lock;
    H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  [[nodiscard]] bool valid() const { return id_ >= 0; }
  // Closes now, for objects whose closing writes and so can fail.
  void close(const std::string& subject) {
    checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), subject);
  }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// File access without locks, in the checksummed format of HDF5 1.10.
Handle file_access();
// How a column's values lie in memory and in the file.
Handle type_of(const Column& column);
bool object_exists(hid_t file, const std::string& path);
// "/a/b" and "c" for "/a" and "b/c".
std::pair<std::string, std::string> group_and_leaf(const std::string& group, const std::string& name);

}  // namespace fabscope::store
