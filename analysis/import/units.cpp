#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "titles.hpp"

namespace fabscope {
namespace {

constexpr std::string_view unit_choices = "ns, us, ms, MB/s, MiB/s, GB/s, GiB/s, Mb/s or Gb/s";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Runs of letters, digits and '/', with the micro sign as 'u'.
std::vector<std::string> title_words(std::string_view title) {
  std::vector<std::string> words(1);
  while (!title.empty()) {
    const bool micro =
        title.starts_with("\u00b5") || title.starts_with("\u03bc") || title.starts_with("\u039c");
    const char letter = micro ? 'u' : title.front();
    title.remove_prefix(micro ? 2 : 1);
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '/') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::optional<double> microseconds_in(std::string_view lower) {
  if (is_one_of(lower, {"ns", "nsec", "nsecs", "nanosecond", "nanoseconds"})) return 1e-3;
  if (is_one_of(lower, {"us", "usec", "usecs", "microsecond", "microseconds", "micros"})) return 1;
  if (is_one_of(lower, {"ms", "msec", "msecs", "millisecond", "milliseconds"})) return 1e3;
  return std::nullopt;
}

// Sets the title's unit if the word is one.
void read_rate_unit(const std::string& word, ValueTitle& title) {
  const std::string lower = lower_case(word);
  const bool binary = lower.size() > 1 && lower[1] == 'i';
  const std::size_t power = std::string_view("kmg").find(lower[0]);
  const std::string_view rest =
      std::string_view(lower).substr(std::min<std::size_t>(binary ? 2 : 1, lower.size()));
  const std::size_t per = rest.ends_with("ps") ? rest.size() - 2 : std::min(rest.find('/'), rest.size());
  const std::string_view amount = rest.substr(0, per);
  if (power == std::string_view::npos || !is_one_of(rest.substr(per), {"ps", "/s", "/sec", "/second"}) ||
      !is_one_of(amount, {"b", "bit", "bits", "byte", "bytes"})) {
    return;
  }
  title.metric = ImportMetric::bandwidth;
  bool bytes = amount.starts_with("byte") || (amount == "b" && binary);
  if (amount == "b" && !binary) {
    // Only mixed letter case tells b from B; but "gbps" is bits by custom.
    const bool mixed = word[0] != lower[0] && word.back() == lower.back();
    const bool customary = lower == "gbps";
    title.unit_unclear = !mixed && !customary;
    if (title.unit_unclear) return;
    bytes = mixed && word[1] == 'B';
  }
  double bits = bytes ? 8 : 1;
  for (std::size_t step = 0; step <= power; ++step) bits *= binary ? 1024 : 1000;
  title.unit = {.metric = ImportMetric::bandwidth, .scale = bits / 1e9};
}

void read_unit_word(const std::string& word, ValueTitle& title) {
  if (const std::optional<double> scale = microseconds_in(lower_case(word))) {
    title.unit = {.metric = ImportMetric::latency, .scale = *scale};
  } else {
    read_rate_unit(word, title);
  }
}

// "LatencyUs" and "bwGbps" become two words each; "latency/us" loses its slash.
std::vector<std::string> split_off_metrics(const std::vector<std::string>& words) {
  std::vector<std::string> parts;
  for (const std::string& word : words) {
    const std::string lower = lower_case(word);
    std::size_t cut = 0;
    for (const std::string_view metric : {"latency", "bandwidth", "bw", "lat/"}) {
      if (lower.starts_with(metric)) cut = metric.size() - (metric.ends_with('/') ? 1 : 0);
    }
    if (cut != 0) parts.push_back(word.substr(0, cut));
    if (cut < word.size() && word[cut] == '/') ++cut;
    if (cut < word.size()) parts.push_back(word.substr(cut));
  }
  return parts;
}

}  // namespace

ValueTitle read_value_title(std::string_view text) {
  ValueTitle title{.text = std::string(text), .preference = 3};
  std::vector<std::string> words = split_off_metrics(title_words(text.substr(0, 128)));
  bool named = false;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string lower = lower_case(words[at]);
    // "mb_s" and "MB_per_s"
    const std::size_t next = at + (at + 1 < words.size() && lower_case(words[at + 1]) == "per" ? 2 : 1);
    const bool per_second = next < words.size() && is_one_of(lower_case(words[next]), {"s", "sec", "second"});
    read_unit_word(per_second ? words[at] + '/' + words[next] : words[at], title);
    if (is_one_of(lower, {"lat", "latency"})) title.metric = ImportMetric::latency;
    if (is_one_of(lower, {"bw", "bandwidth", "throughput"})) title.metric = ImportMetric::bandwidth;
    named = named || is_one_of(lower, {"lat", "latency", "bw", "bandwidth", "throughput"});
    if (title.preference == 0) continue;
    if (is_one_of(lower, {"median", "typical", "p50"})) title.preference = 4;
    if (is_one_of(lower, {"avg", "average", "mean"})) title.preference = 2;
    if (is_one_of(lower, {"min",      "max",     "peak",    "minimum",   "maximum",  "std",  "stdev",
                          "stddev",   "jitter",  "p90",     "p95",       "p99",      "p999", "99",
                          "duration", "elapsed", "timeout", "timestamp", "expected", "link"})) {
      title.preference = 0;
    }
  }
  // "Bandwidth Mbps" is also what capitalizing each word makes of "bandwidth_MBps".
  if ((text.ends_with(" Mbps") || text.ends_with("_Mbps")) && text.starts_with('B')) {
    title.unit.reset();
    title.unit_unclear = true;
  }
  if (title.unit && title.metric && title.unit->metric != title.metric) title.unit.reset();
  if (title.unit) title.metric = title.unit->metric;
  if (!named && title.preference != 0) title.preference = 1;
  return title;
}

ValueUnit parse_value_unit(std::string_view text) {
  const std::vector<std::string> words = title_words(text);
  ValueTitle title;
  if (words.size() == 1) read_unit_word(words.front(), title);
  if (title.unit) return *title.unit;
  throw InputError(fmt::format("{} {}; use {}", excerpt(text),
                               title.unit_unclear ? "could be bits or bytes" : "is no unit", unit_choices));
}

ValueUnit settle_unit(const ValueTitle& title, const ImportOptions& options, const Line& line) {
  const auto fail = [&](const std::string& cause) {
    if (line.number == 0) fail_in(line.file, cause);
    line.fail(cause);
  };
  const std::optional<ImportMetric> metric = title.metric ? title.metric : options.metric;
  const bool option_applies = options.unit && (!metric || options.unit->metric == metric);
  if (title.metric && options.metric && title.metric != options.metric) {
    fail(fmt::format("{} is {}, but --metric says {}", excerpt(title.text), name_of(*title.metric),
                     name_of(*options.metric)));
  }
  if (title.unit && option_applies && title.unit != options.unit) {
    fail(fmt::format("{} has another unit than --unit; if the title is wrong, give --columns",
                     excerpt(title.text)));
  }
  if (title.unit) return *title.unit;
  if (!option_applies) {
    const std::string_view choices = !metric                           ? unit_choices
                                     : metric == ImportMetric::latency ? "ns or us"
                                                                       : "MB/s, MiB/s, GB/s, Mb/s or Gb/s";
    fail(fmt::format("{} {}; give --unit {}", title.text.empty() ? "the file" : excerpt(title.text),
                     title.unit_unclear ? "could be bits or bytes" : "does not say its unit", choices));
  }
  return options.unit.value_or(ValueUnit{});
}

}  // namespace fabscope
