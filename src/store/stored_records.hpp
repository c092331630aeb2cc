#pragma once

#include "hdf5_input.hpp"
#include "hdf5_output.hpp"
#include "record_columns.hpp"

// One struct as a group of the file: its values as attributes, and its lists as datasets.
namespace fabscope::store {

template <class Record>
void write_record(hid_t file, const std::string& group, const Record& record) {
  write_single(file, group, to_table(std::span(&record, 1)));
}

template <class Record>
Record read_record(hid_t file, const std::string& group) {
  SingleReader reader(file, group);
  Record record = std::move(read_records<Record>(reader, 1).front());
  reader.require_all_read();
  return record;
}

}  // namespace fabscope::store
