#include "fabscope/store/run_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/error.hpp"
#include "journal.hpp"
#include "migration.hpp"
#include "result_file.hpp"
#include "stored_inputs.hpp"
#include "stored_records.hpp"

namespace fabscope::store {
namespace {

constexpr std::size_t snapshots_per_batch = 1024;

[[noreturn]] void reject_foreign_file(const std::string& path, std::string_view what) {
  throw InputError(fmt::format("'{}' is {}, not a fabscope result file", path, what));
}

Handle open_hdf5(const std::string& path) {
  std::string start(8, '\0');
  start.resize(PosixFile::open(path, O_RDONLY).read_at(0, start));
  if (start.empty()) reject_foreign_file(path, "empty");
  if (start == "fabscope") reject_foreign_file(path, "a journal, to be read through the file beside it");
  if (!std::string_view("\x89HDF\r\n\x1a\n").starts_with(start)) {
    throw InputError(fmt::format(
        "'{}' is not a fabscope result file: it is not HDF5 ('fabscope import' reads CSV)", path));
  }
  const Handle access = file_access();
  // Bounds are for writing. A file that h5repack has rewritten may be in any format.
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST), "");
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), ""};
}

template <class Record>
std::vector<Record> read_whole_table(hid_t file, const std::string& group) {
  TableReader reader(file, group);
  std::vector<Record> records =
      read_records<Record>(reader, reader.length_of(empty_table<Record>().front().name));
  reader.require_all_read();
  return records;
}

// Carries a visitor's own StoreError, such as a compaction's full disk, past the handler that blames the
// file.
struct VisitorFailure {
  StoreError error;
};

template <class Visit, class Item>
void hand_to_visitor(const Visit& visit, const Item& item) {
  try {
    visit(item);
  } catch (const StoreError& error) {
    throw VisitorFailure{error};
  }
}

void naming_the_file(const std::string& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const VisitorFailure& failure) {
    throw StoreError(failure.error);
  } catch (const StoreError& error) {
    throw InputError(fmt::format("'{}' is damaged or cut short: {}", path, error.what()));
  }
}

FileHeader read_header(hid_t file, const std::string& path) {
  if (checked(H5Aexists(file, "format"), "/") == 0) reject_foreign_file(path, "another program's HDF5 file");
  auto header = read_record<FileHeader>(file, "/");
  if (header.format != format_name) reject_foreign_file(path, "another program's HDF5 file");
  if (header.format_version == 0) throw StoreError("it has no format version");
  if (header.format_version > format_version) {
    throw InputError(
        fmt::format("'{}' has format version {}, and this fabscope reads up to {}: use a newer fabscope",
                    path, header.format_version, format_version));
  }
  return header;
}

class StoredRun : public RunSource {
 public:
  explicit StoredRun(std::string path) : path_(std::move(path)) {
    // The journal first: if the writer compacts in between, the newer file holds all that the journal did.
    const std::string journal_name = journal_path(resolved_path(path_));
    std::optional<PosixFile> journal = PosixFile::try_open(journal_name, O_RDONLY);
    naming_the_file(path_, [&] {
      const Hdf5Lock lock;
      file_ = open_hdf5(path_);
      const std::string journal_id = read_header(file_, path_).journal_id;
      read_description();
      if (journal && JournalReader::belongs_to(*journal, journal_id)) {
        replay(journal_.emplace(std::move(*journal)));
      } else if (end_.state == RunState::unfinished && end_.reason.empty()) {
        end_.reason = fmt::format("its journal '{}' is missing or is another run's", journal_name);
      }
      for (const Event& event : events_) {
        if (event.endpoint != no_endpoint)
          check_endpoint_id(event.endpoint, info_.endpoints.size(), "an event");
      }
      if (checked(H5Aexists(file_, "flows_kept_apart"), "/") == 0) migrate_description(info_, events_);
    });
  }

  [[nodiscard]] const RunInfo& info() const override { return info_; }
  [[nodiscard]] const RunEnd& end() const override { return end_; }
  [[nodiscard]] const std::vector<Event>& events() const override { return events_; }

  [[nodiscard]] std::vector<Test> tests() const override {
    std::set<Test> seen;
    for (const RowGroup& group : groups_) seen.insert(group.test);
    return {seen.begin(), seen.end()};
  }

  void scan_counters(const std::function<void(const CounterSnapshot&)>& visit) const override {
    const auto visit_batch = [&](ColumnSource& columns, std::size_t count) {
      for (const CounterSnapshot& snapshot : read_records<CounterSnapshot>(columns, count)) {
        check_endpoint_id(snapshot.endpoint, info_.endpoints.size(), "a counter");
        hand_to_visitor(visit, snapshot);
      }
    };
    naming_the_file(path_, [&] {
      TableReader reader(file_, "/snapshots");
      const std::uint64_t total = reader.length_of("endpoint");
      for (std::uint64_t first = 0; first < total; first += snapshots_per_batch) {
        visit_batch(reader, std::min<std::uint64_t>(snapshots_per_batch, total - first));
      }
      reader.require_all_read();
      if (journal_) journal_->visit(RecordType::counters, visit_batch);
    });
  }

  void scan(const RowFilter& filter, const RowVisitor& visit) const override {
    naming_the_file(path_, [&] {
      RowDecoder decoder(filter, info_.endpoints);
      TableReader reader(file_, measurements_group(filter.test));
      for (const RowGroup& group : groups_) {
        if (group.test != filter.test || filter.rail.value_or(group.rail) != group.rail) continue;
        const auto visit_batch = [&](ColumnSource& columns, std::size_t count) {
          hand_to_visitor(visit, decoder.read(columns, group.rail, count));
        };
        for (const Stretch& stretch : index_) {
          if (stretch.test == group.test && stretch.rail == group.rail)
            visit_stretch(reader, stretch, visit_batch);
        }
        if (journal_) journal_->visit(RecordType::rows, visit_batch, group);
      }
    });
  }

 private:
  void read_description() {
    const std::uint64_t endpoint_count = TableReader(file_, "/endpoints").length_of("host");
    if (endpoint_count > max_stored_endpoints) {
      throw StoreError(
          fmt::format("it claims {} endpoints, and the limit is {}", endpoint_count, max_stored_endpoints));
    }
    info_ = read_record<RunInfo>(file_, "/");
    if (info_.endpoints.size() != endpoint_count) throw StoreError("/endpoints has the wrong count");
    check_endpoints(info_);
    end_ = read_record<RunEnd>(file_, "/end");
    events_ = read_whole_table<Event>(file_, "/events");
    index_ = read_whole_table<Stretch>(file_, "/index");
    check_index();
    for (const Stretch& stretch : index_) groups_.insert({stretch.test, stretch.rail});
  }

  // The stretches must cover each table exactly, or rows would be passed over in silence.
  void check_index() const {
    for (std::size_t code = 0; code < enum_names(Test{}).size(); ++code) {
      const auto test = static_cast<Test>(code);
      const std::string group = measurements_group(test);
      const std::uint64_t length =
          object_exists(file_, group) ? TableReader(file_, group).length_of("src") : 0;
      std::uint64_t covered = 0;
      bool fits = true;
      for (const Stretch& stretch : index_) {
        if (stretch.test != test) continue;
        fits = fits && stretch.first_row == covered && stretch.rows <= length - covered;
        covered += stretch.rows;
      }
      if (!fits || covered != length) throw StoreError("/index does not match " + group);
    }
  }

  void replay(const JournalReader& journal) {
    journal.visit(RecordType::events, [&](ColumnSource& columns, std::size_t count) {
      for (Event& event : read_records<Event>(columns, count)) events_.push_back(std::move(event));
    });
    journal.visit(RecordType::end, [&](ColumnSource& columns, std::size_t count) {
      end_ = read_records<RunEnd>(columns, count).back();
    });
    for (const RowGroup& group : journal.row_groups()) groups_.insert(group);
    if (end_.state == RunState::unfinished && !journal.damage().empty()) end_.reason = journal.damage();
  }

  // Batches end where chunks do.
  static void visit_stretch(TableReader& reader, const Stretch& stretch,
                            const JournalReader::Visitor& visit) {
    reader.seek(stretch.first_row);
    const std::uint64_t end = stretch.first_row + stretch.rows;
    for (std::uint64_t row = stretch.first_row; row < end;) {
      const std::uint64_t count = std::min<std::uint64_t>(batch_rows - row % batch_rows, end - row);
      visit(reader, count);
      row += count;
    }
  }

  std::string path_;
  Handle file_;
  std::optional<JournalReader> journal_;
  RunInfo info_;
  RunEnd end_;
  std::vector<Event> events_;
  std::vector<Stretch> index_;
  std::set<RowGroup> groups_;
};

}  // namespace

bool is_foreign_file(const std::string& path) {
  if (PosixFile::open(path, O_RDONLY).size_bytes() == 0) return false;
  const Hdf5Lock lock;
  try {
    const Handle file = open_hdf5(path);
    return checked(H5Aexists(file, "format"), "/") == 0 ||
           read_record<FileHeader>(file, "/").format != format_name;
  } catch (const StoreError&) {
    return false;
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace fabscope::store

namespace fabscope {

std::unique_ptr<RunSource> open_run(const std::filesystem::path& path) {
  return std::make_unique<store::StoredRun>(path);
}

RunInputs read_run_inputs(const std::filesystem::path& path) {
  RunInputs inputs;
  store::naming_the_file(path, [&] {
    const store::Hdf5Lock lock;
    const store::Handle file = store::open_hdf5(path);
    store::read_header(file, path);
    inputs = store::read_inputs(file);
  });
  return inputs;
}

}  // namespace fabscope
