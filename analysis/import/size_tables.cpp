// Tables of a figure by message size, as OSU's benchmarks and perftest print them.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <utility>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "logs.hpp"
#include "titles.hpp"

namespace fabscope {
namespace {

// What the lines above a table say of it.
struct Heading {
  Line line;              // of its title; number 0 without one
  std::string operation;  // "put", "read"; empty for MPI's own messages
  bool of_a_pair = true;
  bool both_ways = false;
  bool perftest = false;
  bool latency = false;
  Memory memory = Memory::host;
  std::string device;  // with its port
  bool of_server = false;
  bool of_both_ends = false;  // they print to one file at once, so the header comes twice
};

struct SizeTable {
  Heading heading;
  Line header;
  std::size_t column = 0;
  ValueUnit unit;
  std::vector<LoggedReading> rows;

  [[nodiscard]] bool is_read() const { return heading.operation == "read" || heading.operation == "get"; }

  [[nodiscard]] Test test() const {
    const bool latency = unit.metric == ImportMetric::latency;
    const std::string& operation = heading.operation;
    if (is_read()) return latency ? Test::read_lat : Test::read_bw;
    if (operation == "atomic") return latency ? Test::atomic_lat : Test::atomic_bw;
    if (latency) return operation == "write" || operation == "put" ? Test::write_lat : Test::send_lat;
    return operation == "send" ? Test::send_bw : Test::write_bw;
  }
};

std::optional<Heading> title_in(const Line& line) {
  static const std::regex osu(R"(# ?OSU (.*) Test.*)");
  static const std::regex osu_pair(
      R"((?:MPI|OpenSHMEM|UPC)(?:_(Put|Get))?(?:-\w+)? (?:One Sided )?(?:MPI_)?(Put |Get )?(Bi-Directional )?(Latency|Bandwidth))",
      std::regex::icase);
  static const std::regex perftest(
      R"((?:RDMA_)?(Write|Read|Send|Atomic)(?:_imm| [A-Z_]+)? (Bidirectional )?(?:Post List )?(BW|Latency) (Multicast )?Test)");
  static const std::regex intel(R"(# Benchmarking (\w+).*)");
  constexpr std::size_t longest_title = 100;
  const std::string text(trim(line.text));
  if (text.size() > longest_title ||
      (text.find(" Test") == std::string::npos && !text.starts_with("# Bench")))
    return std::nullopt;
  std::smatch match;
  if (std::regex_match(text, match, perftest))
    return Heading{line, lower_case(match.str(1)), !match[4].matched, match[2].matched,
                   true, match[3] == "Latency"};
  if (std::regex_match(text, match, intel))
    return Heading{.line = line, .of_a_pair = match[1] == "PingPong", .latency = true};
  if (!std::regex_match(text, match, osu)) return std::nullopt;
  const std::string name = match[1];
  if (!std::regex_match(name, match, osu_pair)) return Heading{.line = line, .of_a_pair = false};
  return Heading{line,  lower_case(trim(match.str(1) + match.str(2))), true, match[3].matched,
                 false, lower_case(match.str(4)) == "latency"};
}

// "# Size  Avg Latency(us)" has two columns. Of several figures, the typical one is taken, else the mean.
std::optional<SizeTable> header_in(const Line& line, std::vector<std::string> words, const Heading& heading) {
  static const std::set<std::string> ends{"src", "dst",  "source", "destination", "from",
                                          "to",  "rank", "host",   "client",      "server"};
  if (!words.empty() && words.front() == "#") words.erase(words.begin());
  if (words.size() < 2 || (column_key(words[0]) != "size" && column_key(words[0]) != "bytes") ||
      std::ranges::any_of(words, [](const std::string& word) { return ends.contains(column_key(word)); }))
    return std::nullopt;
  std::optional<SizeTable> table;
  int best_merit = -1;
  std::string title;
  std::size_t column = 1;
  for (const std::string& word : std::span(words).subspan(1)) {
    title += word + ' ';
    const std::size_t bracket = word.find_last_of("([");
    const std::string unit_word =
        bracket == std::string::npos ? word : word.substr(bracket + 1, word.size() - bracket - 2);
    // perftest's MB are of 2^20 bytes.
    const std::optional<ValueUnit> unit =
        read_value_title(unit_word == "MB/sec" && heading.perftest ? "MiB/s" : unit_word).unit;
    if (!unit && bracket == std::string::npos && !word.starts_with('#')) continue;
    const std::string key = column_key(std::exchange(title, {}));
    const int merit = key.find("typical") != std::string::npos                                           ? 2
                      : key.find("avg") != std::string::npos || key.find("average") != std::string::npos ? 1
                                                                                                         : 0;
    if (unit && merit > best_merit) table = SizeTable{heading, line, column, *unit}, best_merit = merit;
    ++column;
  }
  return table;
}

// Taken for prose, such a table would make its pair look dead.
void refuse_prefixed_header(const Line& line, const std::vector<std::string>& words) {
  const auto start =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('#'); });
  if (start != words.begin() && header_in(line, {start, words.end()}, {}))
    line.fail(fmt::format("{} stands before this table's lines; give the log as the tool printed it",
                          excerpt(words.front())));
}

class SizeTableReader {
 public:
  void read(const Line& line) {
    const std::vector<std::string> words = words_in(line.text);
    if (words.empty()) return;
    if (std::optional<Heading> title = title_in(line)) {
      begin_run(std::move(*title));
    } else if (read_setting(line, words) || (in_table_ && read_row(line, words))) {
      return;
    } else if (std::optional<SizeTable> table = read_header(line, words)) {
      const bool is_second = in_table_ && std::exchange(tables_.back().heading.of_both_ends, false);
      if (!is_second) open(std::move(*table));
    } else {
      refuse_prefixed_header(line, words);
      stretches_.back().push_back(line);
    }
  }

  std::optional<Log> finish(const TextFile& file) {
    close_heading();
    if (std::ranges::none_of(tables_, [](const SizeTable& table) {
          return table.heading.line.number > 0 || !table.rows.empty();
        }))
      return std::nullopt;
    if (const std::size_t others =
            std::erase_if(tables_, [](const SizeTable& table) { return !table.heading.of_a_pair; });
        others > 0)
      log_.notes.push_back(fmt::format("{}: passed over {} of collectives or several pairs",
                                       printable(file.name), counted(others, "table")));
    drop_silent_servers();
    pairs_ = find_pair_lines(stretches_);
    std::vector<const SizeTable*> unnamed;
    for (const SizeTable& table : tables_) {
      if (!take(table)) unnamed.push_back(&table);
    }
    if (!unnamed.empty() && !pairs_.empty() && pairs_.back().line.number > tables_.back().header.number)
      pairs_.back().line.fail(
          "the lines that name the hosts seem to stand below their tables; have the script print them before "
          "each run");
    if (2 * unnamed.size() > tables_.size()) {
      unnamed.front()->header.fail(
          "no line above this table names its two hosts, as 'cn01 to cn02' would, or 'Server: cn01' with "
          "'Client: cn02'; have the script print them before each run");
    }
    if (!unnamed.empty())
      log_.gaps.push_back(fmt::format("{}, line {}: no line above this table names its hosts",
                                      printable(file.name), unnamed.front()->header.number));
    note_silent_pairs();
    return std::move(log_);
  }

 private:
  // perftest's server prints its title once a client has come, so a client's title right after it is the same
  // run's.
  void begin_run(Heading title) {
    title.of_server = std::exchange(server_waits_, false) && title.perftest;
    title.of_both_ends = heading_.of_server && title.perftest && !title.of_server;
    if (!title.of_both_ends) close_heading();
    heading_ = std::move(title);
    in_table_ = false;
  }

  // In some tests only the client prints figures.
  void drop_silent_servers() {
    std::vector<SizeTable> kept;
    for (std::size_t at = 0; at < tables_.size(); ++at) {
      const SizeTable& own = tables_[at];
      const auto is_its_client = [&](const SizeTable& other) {
        return !other.heading.of_server && !other.rows.empty() && other.test() == own.test();
      };
      const bool is_answered = (at > 0 && is_its_client(tables_[at - 1])) ||
                               (at + 1 < tables_.size() && is_its_client(tables_[at + 1]));
      if (!own.heading.of_server || !own.rows.empty() || !is_answered) kept.push_back(own);
    }
    tables_ = std::move(kept);
  }

  [[nodiscard]] std::optional<SizeTable> read_header(const Line& line,
                                                     const std::vector<std::string>& words) const {
    Heading heading = heading_;
    heading.perftest = heading.perftest || line.text.find("#iterations") != std::string_view::npos;
    // Intel's benchmarks repeat the header under one title.
    if (heading.line.number == 0 && !tables_.empty() && !tables_.back().heading.of_a_pair &&
        stretches_.back().empty())
      heading.of_a_pair = false;
    return header_in(line, words, heading);
  }

  // What the script and the tool printed before the table. A device holds until another is named.
  void read_preamble(Heading& heading) {
    for (const Line& line : stretches_.back()) {
      if (const std::vector<std::string> named = devices_in(line.text); !named.empty())
        device_ = named.size() == 1 ? named.front() : "";
      if (line.text.find("GPU buffer") != std::string_view::npos && line.text.starts_with("allocated"))
        heading.memory = Memory::gpu;
    }
    if (heading.device.empty()) heading.device = device_;
  }

  void open(SizeTable table) {
    read_preamble(table.heading);
    tables_.push_back(std::move(table));
    stretches_.emplace_back();
    heading_ = {};
    in_table_ = true;
  }

  // A run that printed its title, and died before its table.
  void close_heading() {
    if (heading_.line.number == 0) return;
    open({heading_, heading_.line, 0, {heading_.latency ? ImportMetric::latency : ImportMetric::bandwidth}});
    in_table_ = false;
  }

  // The tools' own lines, which name no host.
  bool read_setting(const Line& line, const std::vector<std::string>& words) {
    if (line.text.find("Waiting for client to connect") != std::string_view::npos) {
      server_lines_.insert(line.number);
      return server_waits_ = true;
    }
    if (line.text.find("Buffer on") != std::string_view::npos) {
      if (line.text.find("on DEVICE") != std::string_view::npos) heading_.memory = Memory::gpu;
      return true;
    }
    const auto device = std::ranges::find(words, "Device");
    if (heading_.perftest && words.end() - device == 3) heading_.device = words.back() + ":1";
    const bool is_own = words.size() > 1 &&
                        (((words[0] == "local" || words[0] == "remote") && words[1].starts_with("address")) ||
                         words[0] == "GID:" || words[1] == "Datatype:");
    return is_own || (heading_.perftest && line.text.find(": ") != std::string_view::npos &&
                      line.text.starts_with(' '));
  }

  bool read_row(const Line& line, const std::vector<std::string>& words) {
    SizeTable& table = tables_.back();
    const std::optional<std::uint64_t> size_bytes = bytes_in(words[0]);
    if (!size_bytes || words.size() <= table.column) return false;
    const std::optional<double> value = parse_decimal(words[table.column], DecimalMark::point);
    if (!value) return false;
    const bool invalid = words.back() == "Fail" || words.back() == "failed";
    // The smallest messages can round to 0.00.
    if (invalid || *value != 0) {
      // An empty message stands only where it is the only one.
      if (table.rows.size() == 1 && table.rows.front().size_bytes == 0) table.rows.clear();
      table.rows.push_back({.line = line,
                            .size_bytes = *size_bytes,
                            .value = *value * table.unit.scale,
                            .status = invalid ? Status::corrupt : Status::ok});
    }
    return true;
  }

  static std::string end_named(const std::string& host, const std::string& device) {
    return device.empty() ? host : fmt::format("{}/{}", host, device);
  }

  static std::pair<std::string, std::string> ends_of(const PairLine& pair) {
    return {end_named(pair.src, pair.src_device), end_named(pair.dst, pair.dst_device)};
  }

  bool take(const SizeTable& table) {
    const auto next = std::ranges::upper_bound(pairs_, table.header.number, {},
                                               [](const PairLine& one) { return one.line.number; });
    if (next == pairs_.begin()) return false;
    const PairLine& pair = next[-1];
    // Only a server's own table may stand between its line and its client's.
    if (table.header.number < pair.last_number && !table.heading.of_server) refuse_lone_host(pair.line);
    const bool both_ways = table.heading.both_ways && !is_latency(table.test());
    answered_.insert(ends_of(pair));
    if (table.rows.empty() && &table == &tables_.back() && stretches_.back().empty()) {
      log_.gaps.push_back(fmt::format("{} ends in the middle of a run", printable(table.header.file)));
      return true;
    }
    for (LoggedReading row :
         table.rows.empty() ? std::vector<LoggedReading>{{.line = table.header, .status = Status::timeout}}
                            : table.rows) {
      row.src = end_named(pair.src, pair.src_device);
      row.dst = end_named(pair.dst, pair.dst_device);
      if (pair.src_device.empty()) row.device = table.heading.device;
      row.test = table.test();
      row.memory = table.heading.memory;
      // A client reads from its server.
      if (pair.src_is_client && table.is_read()) std::swap(row.src, row.dst);
      if (both_ways) row.meaning = both_ways_at_once, row.value /= 2;
      log_.readings.push_back(row);
      std::swap(row.src, row.dst);
      if (both_ways) log_.readings.push_back(row);
    }
    return true;
  }

  [[nodiscard]] bool has_server_below(std::size_t at) const {
    const auto server = server_lines_.upper_bound(pairs_[at].line.number);
    return server != server_lines_.end() && (at + 1 == pairs_.size() || *server < pairs_[at + 1].line.number);
  }

  // A server and its client may each name itself first. Two such lines have one server between them, and two
  // runs have one each.
  [[nodiscard]] bool is_same_run(std::size_t silent, std::size_t other) const {
    const auto [src, dst] = ends_of(pairs_[silent]);
    if (ends_of(pairs_[other]) != std::pair(dst, src) || !answered_.contains({dst, src})) return false;
    if (has_server_below(silent)) return !has_server_below(other);
    return has_server_below(other) && pairs_[silent].last_number + 1 == pairs_[other].line.number;
  }

  // The script went on to another pair, and this one had printed nothing.
  void note_silent_pairs() {
    std::set<std::pair<std::string, std::string>> silent;
    for (std::size_t at = 0; at < pairs_.size() && !log_.readings.empty(); ++at) {
      const PairLine& pair = pairs_[at];
      if (answered_.contains(ends_of(pair)) || (at > 0 && is_same_run(at, at - 1)) ||
          (at + 1 < pairs_.size() && is_same_run(at, at + 1)) || !silent.insert(ends_of(pair)).second)
        continue;
      if (!pair.is_named()) {
        log_.gaps.push_back(fmt::format("{}, line {}: only one host of this run is named",
                                        printable(pair.line.file), pair.line.number));
        continue;
      }
      if (pair.line.number > tables_.back().header.number && &pair == &pairs_.back() &&
          !stretches_.back().empty() && stretches_.back().back().number == pair.last_number) {
        log_.gaps.push_back(fmt::format("{} ends in the middle of a run", printable(pair.line.file)));
        continue;
      }
      const LoggedReading& like = log_.readings.front();
      auto [src, dst] = ends_of(pair);
      if (pair.src_is_client && (like.test == Test::read_bw || like.test == Test::read_lat))
        std::swap(src, dst);
      log_.readings.push_back({pair.line, src, dst, like.test, 0, 0, Status::timeout, like.memory});
    }
  }

  Log log_{.form = "a log of tables by message size"};
  Heading heading_;
  std::string device_;
  bool in_table_ = false;
  bool server_waits_ = false;
  std::set<std::size_t> server_lines_;  // where one waits for its client
  std::vector<SizeTable> tables_;
  std::vector<std::vector<Line>> stretches_ = {{}};
  std::vector<PairLine> pairs_;
  std::set<std::pair<std::string, std::string>> answered_;  // source, then destination
};

}  // namespace

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  for (text = trim(text); !text.empty(); text = trim(text)) {
    words.emplace_back(text.substr(0, text.find_first_of(" \t")));
    text.remove_prefix(words.back().size());
  }
  return words;
}

std::optional<Log> read_size_tables(const TextFile& file) {
  const auto holds = [&](std::string_view text) { return file.text.find(text) != std::string::npos; };
  if (!holds("ize ") && !holds("ize\t") && !holds("ytes ") && !holds("ytes\t") && !holds(" Test"))
    return std::nullopt;
  SizeTableReader reader;
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish(file);
}

}  // namespace fabscope
