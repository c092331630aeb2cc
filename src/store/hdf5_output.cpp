#include "hdf5_output.hpp"

#include <algorithm>

#include "fabscope/store/chunk_codec.hpp"
#include "row_columns.hpp"

namespace fabscope::store {
namespace {

// Every chunk fits HDF5's default cache of 1 MiB, so that no reader inflates one twice.
std::size_t values_per_chunk(const Column& column) {
  constexpr std::size_t chunk_bytes = batch_rows * sizeof(std::uint64_t);
  return std::clamp<std::size_t>(chunk_bytes / column.width, 1, batch_rows);
}

Handle make_group(hid_t file, const std::string& path) {
  if (object_exists(file, path)) return {H5Gopen2(file, path.c_str(), H5P_DEFAULT), path};
  const Handle links(H5Pcreate(H5P_LINK_CREATE), path);
  checked(H5Pset_create_intermediate_group(links, 1), path);
  return {H5Gcreate2(file, path.c_str(), links, H5P_DEFAULT, H5P_DEFAULT), path};
}

void write_attribute(hid_t object, const std::string& name, const Column& value) {
  const Handle type = type_of(value);
  const Handle space(H5Screate(H5S_SCALAR), name);
  const Handle attribute(H5Acreate2(object, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), name);
  checked(H5Awrite(attribute, type, value.bytes.data()), name);
}

}  // namespace

TableWriter::TableWriter(hid_t file, const std::string& group, const Table& shape)
    : file_(file), group_(group) {
  for (const Column& column : shape) {
    outputs_.push_back({.pending = {column.name, column.kind, column.width, column.counted_by,
                                    column.code_names, column.units, column.repeats}});
  }
}

void TableWriter::append(const Table& table) {
  for (std::size_t index = 0; index < table.size(); ++index) {
    Output& output = outputs_[index];
    std::vector<char>& pending = output.pending.bytes;
    if (table[index].width != output.pending.width) throw std::logic_error("a column changed its width");
    const std::size_t chunk_values = values_per_chunk(output.pending);
    for (std::span<const char> rest = table[index].bytes; !rest.empty();) {
      const auto part =
          rest.first(std::min(rest.size(), chunk_values * output.pending.width - pending.size()));
      pending.insert(pending.end(), part.begin(), part.end());
      rest = rest.subspan(part.size());
      if (output.pending.size() < chunk_values) break;
      if (!output.dataset.valid()) create(output, true);
      write_chunk(output, chunk_values);
    }
  }
}

void TableWriter::finish() {
  for (Output& output : outputs_) {
    const bool grows = output.dataset.valid();
    if (!grows) create(output, false);
    const std::size_t left = output.pending.size();
    if (left > 0) write_chunk(output, grows ? values_per_chunk(output.pending) : left);
    output.dataset.close(output.pending.name);
  }
}

// What is pending becomes the first chunk.
void TableWriter::create(Output& output, bool grows) const {
  const Column& column = output.pending;
  const auto [group, leaf] = group_and_leaf(group_, column.name);
  const hsize_t size = column.size();
  const hsize_t limit = grows ? H5S_UNLIMITED : size;
  const Handle type = type_of(column);
  const Handle space(H5Screate_simple(1, &size, &limit), leaf);
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE), leaf);
  if (size > 0) {
    checked(H5Pset_chunk(layout, 1, &size), leaf);
    checked(H5Pset_shuffle(layout), leaf);
    checked(H5Pset_deflate(layout, 1), leaf);
  }
  if (size > 0 && column.kind != Kind::text && column.constant()) {
    output.fill.assign(column.bytes.data(), column.bytes.data() + column.width);
    checked(H5Pset_fill_value(layout, type, output.fill.data()), leaf);
  }
  const Handle parent = make_group(file_, group);
  output.dataset =
      Handle(H5Dcreate2(parent, leaf.c_str(), type, space, H5P_DEFAULT, layout, H5P_DEFAULT), leaf);
  if (column.units.empty()) return;
  Column units{.kind = Kind::text};
  units.push_text(column.units);
  write_attribute(output.dataset, "units", units);
}

void TableWriter::write_chunk(Output& output, std::size_t chunk_values) {
  Column& column = output.pending;
  const hsize_t first = output.written;
  output.written += column.size();
  if (first > 0) checked(H5Dset_extent(output.dataset, &output.written), column.name);
  const bool only_fill = !output.fill.empty() && column.constant() &&
                         std::equal(output.fill.begin(), output.fill.end(), column.bytes.begin());
  if (!only_fill) {
    column.resize(chunk_values);
    const std::vector<char> chunk = compress_chunk(column.bytes, column.width, column.repeats);
    checked(H5Dwrite_chunk(output.dataset, H5P_DEFAULT, 0, &first, chunk.size(), chunk.data()), "");
  }
  column.bytes.clear();
}

void write_table(hid_t file, const std::string& group, const Table& table) {
  TableWriter writer(file, group, table);
  writer.append(table);
  writer.finish();
}

void write_single(hid_t file, const std::string& group, const Table& table) {
  for (const Column& column : table) {
    if (column.counted_by != Column::top_level) {
      write_table(file, group, {column});
    } else {
      const auto [parent, leaf] = group_and_leaf(group, column.name);
      write_attribute(make_group(file, parent), leaf, column);
    }
  }
}

}  // namespace fabscope::store
