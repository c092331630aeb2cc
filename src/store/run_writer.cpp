#include "fabscope/store/run_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/memory_run.hpp"
#include "fabscope/store/run_reader.hpp"
#include "journal.hpp"
#include "journal_writer.hpp"
#include "lease.hpp"
#include "result_file.hpp"

namespace fabscope::store {
namespace {

LeaseRules lease_rules(WriteMode mode) { return {.take_from_stopped = mode == WriteMode::resume}; }

[[noreturn]] void refuse_existing(const std::string& path) {
  throw InputError(fmt::format("'{}' exists; choose another name, or replace it with --force", path));
}

// A file of ours that was cut short while it was being made may be empty, or hold zeros.
void require_own_or_absent(const std::string& companion, std::string_view start) {
  const std::string text = read_small_file(companion).value_or("");
  if (text.starts_with(start) || text.find_first_not_of('\0') == std::string::npos) return;
  throw InputError(
      fmt::format("'{}' is not fabscope's, and this run would replace it; choose another name", companion));
}

void check_target(const std::string& path, WriteMode mode) {
  if (path.empty()) throw InputError("the name of the result file is empty");
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) throw_errno("write", path);
  if (!exists && mode == WriteMode::resume) throw_errno("resume", path);
  if (exists && !S_ISREG(status.st_mode)) {
    throw InputError(fmt::format("cannot write '{}': it is {}", path,
                                 S_ISDIR(status.st_mode) ? "a directory" : "not a regular file"));
  }
  if (exists && mode != WriteMode::resume && is_foreign_file(path)) {
    throw InputError(fmt::format(
        "'{}' exists and is not a result file, so not even --force replaces it; choose another name", path));
  }
  require_own_or_absent(journal_path(path), journal_header(""));
  require_own_or_absent(lease_path(path), lease_start);
  if (exists && mode == WriteMode::create) {
    Lease::check_free(path, lease_rules(mode));  // --force is no advice for a running job's file
    refuse_existing(path);
  }
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (access(folder.c_str(), W_OK | X_OK) != 0 || (exists && access(path.c_str(), W_OK) != 0)) {
    throw_errno("write", path);
  }
}

// A stored run as --resume continues it: unfinished, and under a new description.
class ResumedRun : public RunSource {
 public:
  ResumedRun(const std::string& path, const RunInfo& run) : stored_(open_run(path)), run_(run) {
    const std::vector<Endpoint>& before = stored_->info().endpoints;
    if (run.endpoints.size() < before.size()) throw std::logic_error("a resumed run has dropped endpoints");
    for (std::size_t id = 0; id < before.size(); ++id)
      rails_moved_ |= before[id].rail != run.endpoints[id].rail;
  }

  [[nodiscard]] const RunInfo& info() const override { return run_; }
  [[nodiscard]] const RunEnd& end() const override { return end_; }
  [[nodiscard]] const std::vector<Event>& events() const override { return stored_->events(); }
  [[nodiscard]] std::vector<Test> tests() const override { return stored_->tests(); }
  void scan_counters(const std::function<void(const CounterSnapshot&)>& visit) const override {
    stored_->scan_counters(visit);
  }

  void scan(const RowFilter& filter, const RowVisitor& visit) const override {
    if (!rails_moved_ || !filter.rail) return stored_->scan(filter, visit);
    stored_->scan({.test = filter.test}, [&](std::span<const Measurement> rows) {
      std::vector<Measurement> on_rail;
      std::ranges::copy_if(rows, std::back_inserter(on_rail), [&](const Measurement& row) {
        return run_.endpoints[row.src].rail == filter.rail;
      });
      visit(on_rail);
    });
  }

 private:
  std::unique_ptr<RunSource> stored_;
  const RunInfo& run_;
  RunEnd end_;
  bool rails_moved_ = false;
};

}  // namespace

// A result file under its lease.
class OwnedFile {
 public:
  OwnedFile(const std::string& path, WriteMode mode)
      : path_(checked_target(path, mode)), lease_(path_, lease_rules(mode)) {
    // The last owner may have made the file meanwhile.
    if (mode == WriteMode::create && access(path_.c_str(), F_OK) == 0) refuse_existing(path_);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Lease& lease() const { return lease_; }

  // Returns the new journal id. Whatever journal lies beside the file is stale from the rename on.
  [[nodiscard]] std::string replace_with(const FileContents& contents) const {
    std::string journal_id = random_token();
    try {
      lease_.publish(path_, [&](const std::string& scratch) {
        write_result_file(scratch, contents, journal_id);
        keep_permissions(scratch);
      });
    } catch (const StoreError& error) {
      throw InputError(fmt::format("cannot write '{}': {}", path_, error.what()));
    }
    return journal_id;
  }

  // The journal is useless without the file, which `original` keeps open.
  void restore_if_deleted(const PosixFile& original) const {
    if (access(path_.c_str(), F_OK) == 0 || errno != ENOENT) return;
    lease_.publish(path_, [&](const std::string& scratch) {
      const PosixFile copy = PosixFile::open(scratch, O_WRONLY | O_CREAT | O_EXCL);
      std::vector<char> block(1U << 20);
      for (std::uint64_t offset = 0, end = original.size_bytes(); offset < end; offset += block.size())
        copy.write_at(offset, std::span(block).first(original.read_at(offset, block)));
    });
    print_error(fmt::format(
        "warning: '{}' was deleted during the run, and is written again; no result is lost", path_));
  }

  void replace_for_good(const FileContents& contents) const {
    static_cast<void>(replace_with(contents));
    lease_.require_held();
    unlink(journal_path(path_).c_str());
  }

 private:
  static std::string checked_target(const std::string& path, WriteMode mode) {
    std::string target = resolved_path(path);
    check_target(target, mode);
    return target;
  }

  void keep_permissions(const std::string& scratch) const {
    struct stat status {};
    if (stat(path_.c_str(), &status) == 0) chmod(scratch.c_str(), status.st_mode & ACCESSPERMS);
  }

  std::string path_;
  Lease lease_;
};

namespace {

std::string start_file(const OwnedFile& file, const RunInfo& run, const RunInputs& inputs, WriteMode mode) {
  if (mode == WriteMode::resume) return file.replace_with({ResumedRun(file.path(), run), inputs});
  MemoryRun empty;
  empty.run_info = run;
  empty.run_end = {};
  return file.replace_with({empty, inputs});
}

std::vector<std::int32_t> rails_by_endpoint(const RunInfo& run) {
  std::vector<std::int32_t> rails;
  for (const Endpoint& endpoint : run.endpoints) rails.push_back(endpoint.rail);
  return rails;
}

}  // namespace
}  // namespace fabscope::store

namespace fabscope {

struct RunWriter::State {
  State(const std::string& path, const RunInfo& run, WriteMode mode, RunInputs given)
      : endpoint_count(run.endpoints.size()),
        inputs(std::move(given)),
        file(path, mode),
        journal(store::journal_path(file.path()), store::start_file(file, run, inputs, mode),
                store::rails_by_endpoint(run), file.lease()),
        original(store::PosixFile::open(file.path(), O_RDONLY)) {}

  void flush() {
    journal.flush();
    file.restore_if_deleted(original);
  }

  std::size_t endpoint_count;
  RunInputs inputs;
  store::OwnedFile file;
  store::JournalWriter journal;
  store::PosixFile original;
};

RunWriter::RunWriter(const std::filesystem::path& path, const RunInfo& run, WriteMode mode, RunInputs inputs)
    : state_(std::make_unique<State>(path, run, mode, std::move(inputs))) {}

RunWriter::~RunWriter() = default;

RunWriter::State& RunWriter::open_state() {
  if (!state_) throw std::logic_error("the result file is already closed");
  return *state_;
}

void RunWriter::check_path(const std::filesystem::path& path, WriteMode mode) {
  const std::string target = store::resolved_path(path);
  store::check_target(target, mode);
  store::Lease::check_free(target, store::lease_rules(mode));
}

void RunWriter::append(std::vector<Measurement> rows) {
  State& state = open_state();
  EndpointId highest = 0;
  for (const Measurement& row : rows) highest = std::max(highest, std::max(row.src, row.dst));
  if (!rows.empty()) store::check_endpoint_id(highest, state.endpoint_count, "a measurement");
  state.journal.queue({.rows = std::move(rows)});
}

void RunWriter::append(std::vector<Event> events) {
  State& state = open_state();
  for (const Event& event : events) {
    if (event.endpoint != no_endpoint)
      store::check_endpoint_id(event.endpoint, state.endpoint_count, "an event");
  }
  state.journal.queue({.events = std::move(events)});
}

void RunWriter::append(std::vector<CounterSnapshot> snapshots) {
  State& state = open_state();
  for (const CounterSnapshot& snapshot : snapshots) {
    store::check_endpoint_id(snapshot.endpoint, state.endpoint_count, "a counter");
  }
  state.journal.queue({.snapshots = std::move(snapshots)});
}

void RunWriter::add_survey(std::shared_ptr<const Survey> survey) {
  open_state().inputs.surveys.push_back(std::move(survey));
}

double RunWriter::writing_seconds() { return open_state().journal.busy_seconds(); }

void RunWriter::checkpoint() { open_state().flush(); }

void RunWriter::close_quickly(const RunEnd& end) {
  open_state().journal.queue({.end = end});
  const std::unique_ptr<State> state = std::move(state_);
  state->flush();
}

void RunWriter::finish(const RunEnd& end,
                       const std::function<std::optional<Assessment>(const RunSource&)>& judge) {
  open_state().journal.queue({.end = end});
  const std::unique_ptr<State> state = std::move(state_);
  state->flush();
  const std::string& path = state->file.path();
  const std::unique_ptr<RunSource> journalled = open_run(path);
  if (journalled->end().state != end.state || journalled->end().reason != end.reason) {
    throw InputError(fmt::format("'{}' had its journal deleted or damaged during the run ({})", path,
                                 journalled->end().reason));
  }
  const store::FileContents contents{*journalled, state->inputs, judge ? judge(*journalled) : std::nullopt};
  try {
    state->file.replace_for_good(contents);
  } catch (const InputError& error) {
    state->file.lease().require_held();
    throw InputError(fmt::format("{}; nothing is lost while '{}' stays beside it", error.what(),
                                 store::journal_path(path)));
  }
}

void write_run(const std::filesystem::path& path, const RunSource& source, WriteMode mode,
               std::optional<Assessment> verdict, const RunInputs& inputs) {
  store::OwnedFile(path, mode).replace_for_good({source, inputs, std::move(verdict)});
}

}  // namespace fabscope
