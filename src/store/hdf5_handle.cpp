#include "hdf5_handle.hpp"

#include <fmt/core.h>

#include <cstdlib>

namespace fabscope::store {
namespace {

std::recursive_mutex& hdf5_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

herr_t keep_innermost(unsigned depth, const H5E_error2_t* error, void* cause) {
  if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(cause) = error->desc;
  return 0;
}

// A failed system call is described by a page of addresses around "error message = '...'".
std::string hdf5_cause() {
  std::string cause = "unknown error";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  constexpr std::string_view marker = "error message = '";
  const std::size_t found = cause.find(marker);
  if (found == std::string::npos) return cause;
  const std::size_t start = found + marker.size();
  return cause.substr(start, cause.find('\'', start) - start);
}

Handle enum_type(hid_t base, const std::vector<std::string>& names) {
  Handle type(H5Tenum_create(base), "an enum");
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto code = static_cast<std::uint8_t>(index);
    checked(H5Tenum_insert(type, names[index].c_str(), &code), names[index]);
  }
  return type;
}

}  // namespace

hid_t checked(hid_t result, const std::string& subject) {
  if (result >= 0) return result;
  throw StoreError(subject.empty() ? hdf5_cause() : fmt::format("{} (at {})", hdf5_cause(), subject));
}

Hdf5Lock::Hdf5Lock() : guard_(hdf5_mutex()) {
  // After a write has failed on a full disk, the library's exit handler crashes on the half-closed file.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  // Or the library prints its error stack.
  [[maybe_unused]] thread_local const herr_t quiet = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Handle file_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS), "");
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110), "");
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  checked(H5Pset_file_locking(access, false, true), "");
#else
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
#endif
  return access;
}

Handle type_of(const Column& column) {
  // h5py shows this enum as NumPy's bool.
  if (column.kind == Kind::boolean) return enum_type(H5T_STD_I8LE, {"FALSE", "TRUE"});
  if (!column.code_names.empty()) return enum_type(H5T_STD_U8LE, column.code_names);
  if (column.kind == Kind::real)
    return {H5Tcopy(column.width == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE), column.name};
  if (column.kind == Kind::text) {
    Handle type(H5Tcopy(H5T_C_S1), column.name);
    checked(H5Tset_size(type, column.width), column.name);
    checked(H5Tset_strpad(type, H5T_STR_NULLPAD), column.name);
    checked(H5Tset_cset(type, H5T_CSET_UTF8), column.name);
    return type;
  }
  const hid_t narrow = column.width == 1 ? H5T_STD_U8LE : H5T_STD_U16LE;
  const hid_t wide = column.width == 4 ? H5T_STD_U32LE : H5T_STD_U64LE;
  Handle type(H5Tcopy(column.width <= 2 ? narrow : wide), column.name);
  if (column.kind == Kind::signed_integer) checked(H5Tset_sign(type, H5T_SGN_2), column.name);
  return type;
}

bool object_exists(hid_t file, const std::string& path) {
  for (std::size_t end = 0; path.size() > 1 && end != std::string::npos;) {
    end = path.find('/', end + 1);
    if (checked(H5Lexists(file, path.substr(0, end).c_str(), H5P_DEFAULT), path) == 0) return false;
  }
  return true;
}

std::pair<std::string, std::string> group_and_leaf(const std::string& group, const std::string& name) {
  const std::string path = (group == "/" ? group : group + '/') + name;
  const std::size_t slash = path.rfind('/');
  return {slash == 0 ? "/" : path.substr(0, slash), path.substr(slash + 1)};
}

}  // namespace fabscope::store
