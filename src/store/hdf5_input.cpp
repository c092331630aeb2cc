#include "hdf5_input.hpp"

#include <fmt/core.h>

#include <functional>

namespace fabscope::store {
namespace {

using ReadInto = std::function<herr_t(hid_t memory_type, void* values)>;

H5T_conv_ret_t refuse_lossy_conversion(H5T_conv_except_t /*unused*/, hid_t /*unused*/, hid_t /*unused*/,
                                       void* /*unused*/, void* /*unused*/, void* /*unused*/) {
  return H5T_CONV_ABORT;
}

// fabscope writes none, but h5py does when a file is edited.
void read_variable_text(Column& column, std::size_t count, hid_t type, const std::string& path,
                        const ReadInto& read_into) {
  column.width = sizeof(char*);
  column.resize(count);
  std::vector<char*> texts(count);
  checked(read_into(type, texts.data()), path);
  column.bytes.clear();
  for (char* text : texts) {
    column.push_text(text == nullptr ? "" : text);
    H5free_memory(text);
  }
}

void read_values(Column& column, std::size_t count, hid_t type, const std::string& path,
                 const ReadInto& read_into) {
  const H5T_class_t stored = H5Tget_class(type);
  const bool coded = column.kind == Kind::boolean || !column.code_names.empty();
  const bool as_stored = column.kind == Kind::text ? stored == H5T_STRING
                                                   : coded && (stored == H5T_ENUM || stored == H5T_INTEGER) &&
                                                         H5Tget_size(type) == 1;
  const bool converted = !coded && column.kind != Kind::text &&
                         (stored == H5T_INTEGER || (stored == H5T_FLOAT && column.kind == Kind::real));
  if (!as_stored && !converted) throw StoreError(fmt::format("{} has the wrong type", path));
  if (stored == H5T_STRING && H5Tis_variable_str(type) > 0) {
    read_variable_text(column, count, type, path, read_into);
    return;
  }
  if (stored == H5T_STRING) column.width = H5Tget_size(type);
  column.resize(count);
  // Named, since closing it would clear the error stack before checked() has read it.
  const Handle memory_type = as_stored ? Handle(H5Tcopy(type), path) : type_of(column);
  checked(read_into(memory_type, column.bytes.data()), path);
}

}  // namespace

std::string TableReader::path_of(const std::string& name) const {
  return (group_ == "/" ? "" : group_) + '/' + name;
}

TableReader::Input& TableReader::input(const std::string& name) {
  if (const auto known = inputs_.find(name); known != inputs_.end()) return known->second;
  const std::string path = path_of(name);
  const Hdf5Lock lock;
  Input opened{.next = first_row_};
  if (object_exists(file_, path)) {
    opened.dataset = Handle(H5Dopen2(file_, path.c_str(), H5P_DEFAULT), path);
    const Handle space(H5Dget_space(opened.dataset), path);
    if (H5Sget_simple_extent_ndims(space) != 1) throw StoreError(path + " is not a column");
    checked(H5Sget_simple_extent_dims(space, &opened.length, nullptr), path);
  }
  return inputs_[name] = std::move(opened);
}

bool TableReader::read(Column& column, std::size_t count) {
  Input& from = input(column.name);
  if (!from.dataset.valid()) return false;
  const std::string path = path_of(column.name);
  if (from.next > from.length || count > from.length - from.next) {
    throw StoreError(fmt::format("{} has {} values, too few for its table", path, from.length));
  }
  if (!read_chunks(from, column, count)) read_through_hdf5(from, path, column, count);
  from.next += count;
  return true;
}

bool TableReader::read_chunks(Input& from, Column& column, std::size_t count) {
  if (!std::exchange(from.examined, true)) {
    const Hdf5Lock lock;
    from.chunks = ChunkReader::open(from.dataset, column);
  }
  if (!from.chunks) return false;
  column.resize(count);
  return from.chunks->read(from.next, column);
}

void TableReader::read_through_hdf5(const Input& from, const std::string& path, Column& column,
                                    std::size_t count) {
  const Hdf5Lock lock;
  const hsize_t wanted = count;
  const Handle in_file(H5Dget_space(from.dataset), path);
  const Handle in_memory(H5Screate_simple(1, &wanted, nullptr), path);
  const Handle transfer(H5Pcreate(H5P_DATASET_XFER), path);
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &from.next, nullptr, &wanted, nullptr), path);
  checked(H5Pset_type_conv_cb(transfer, refuse_lossy_conversion, nullptr), path);
  read_values(column, count, Handle(H5Dget_type(from.dataset), path), path, [&](hid_t type, void* values) {
    return H5Dread(from.dataset, type, in_memory, in_file, transfer, values);
  });
}

std::uint64_t TableReader::length_of(const std::string& name) {
  const Input& column = input(name);
  if (!column.dataset.valid()) throw StoreError(path_of(name) + " is missing");
  return column.length;
}

void TableReader::seek(std::uint64_t row) {
  first_row_ = row;
  for (auto& entry : inputs_) entry.second.next = row;
}

void TableReader::require_all_read() const {
  for (const auto& [name, column] : inputs_) {
    if (column.dataset.valid() && column.next != column.length) {
      throw StoreError(fmt::format("{} has {} values, too many for its table", path_of(name), column.length));
    }
  }
}

bool SingleReader::read(Column& column, std::size_t count) {
  if (column.counted_by != Column::top_level) return TableReader::read(column, count);
  const Hdf5Lock lock;
  const auto [group, leaf] = group_and_leaf(group_, column.name);
  const std::string path = fmt::format("the attribute {} of {}", leaf, group);
  if (!object_exists(file_, group) ||
      checked(H5Aexists_by_name(file_, group.c_str(), leaf.c_str(), H5P_DEFAULT), path) == 0) {
    return false;
  }
  const Handle attribute(H5Aopen_by_name(file_, group.c_str(), leaf.c_str(), H5P_DEFAULT, H5P_DEFAULT), path);
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), path)) != 1) {
    throw StoreError(path + " is not a single value");
  }
  read_values(column, 1, Handle(H5Aget_type(attribute), path), path,
              [&](hid_t type, void* values) { return H5Aread(attribute, type, values); });
  return true;
}

}  // namespace fabscope::store
