#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "titles.hpp"

namespace fabscope {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_joined_from(std::string_view key, Words firsts, Words seconds) {
  return std::any_of(firsts.begin(), firsts.end(), [&](std::string_view first) {
    return key.starts_with(first) &&
           std::find(seconds.begin(), seconds.end(), key.substr(first.size())) != seconds.end();
  });
}

std::optional<Field> field_of_title(std::string_view title) {
  const std::string key = column_key(title);
  const Words sources{"src", "source", "from", "sender", "client", "initiator", "local", "tx"};
  const Words destinations{"dst",    "dest",   "destination", "to",   "receiver",
                           "server", "target", "remote",      "peer", "rx"};
  const Words things{"", "host", "hostname", "node", "rank", "name", "endpoint", "id"};
  const Words devices{"device", "dev", "hca", "nic", "adapter"};
  if (key.empty()) return std::nullopt;
  if (is_joined_from(key, sources, things)) return Field::src;
  if (is_joined_from(key, destinations, things)) return Field::dst;
  if (is_joined_from(key, {"host", "node", "rank", "endpoint"}, {"1", "a", "i", "src"})) return Field::src;
  if (is_joined_from(key, {"host", "node", "rank", "endpoint"}, {"2", "b", "j", "dst"})) return Field::dst;
  if (is_joined_from(key, sources, devices) || is_joined_from(key, devices, {"1", "a"}))
    return Field::src_device;
  if (is_joined_from(key, destinations, devices) || is_joined_from(key, devices, {"2", "b"}))
    return Field::dst_device;
  if (is_joined_from(key, {"", "ib"}, devices)) return Field::device;
  if (is_joined_from(key, {"", "msg", "message"}, {"size", "sizebytes", "bytes"})) return Field::bytes;
  static const std::vector<std::string> own_keys = [] {
    std::vector<std::string> keys;
    for (const char* name : enum_names(Field{})) keys.push_back(column_key(name));
    return keys;
  }();
  const auto own = std::find(own_keys.begin(), own_keys.end(), key);
  return own == own_keys.end() ? std::nullopt : std::optional(static_cast<Field>(own - own_keys.begin()));
}

bool is_unnamed_value(std::string_view title) {
  return is_joined_from(column_key(title), {"value", "result", "time"}, {""});
}

// The best column of one metric, or `absent`.
std::size_t choose_value_column(const std::vector<ValueTitle>& titles, ImportMetric metric,
                                const Line& line) {
  std::size_t best = ListColumns::absent;
  std::size_t rival = ListColumns::absent;
  for (std::size_t column = 0; column < titles.size(); ++column) {
    if (titles[column].metric != metric || titles[column].preference == 0) continue;
    const int to_beat = best == ListColumns::absent ? 0 : titles[best].preference;
    if (titles[column].preference == to_beat) rival = column;
    if (titles[column].preference > to_beat) {
      best = column;
      rival = ListColumns::absent;
    }
  }
  if (rival == ListColumns::absent) return best;
  const std::string cause =
      fmt::format("both {} and {} are {}; name one in --columns and write - for the other",
                  excerpt(titles[best].text), excerpt(titles[rival].text), name_of(metric));
  if (line.number == 0) fail_in(line.file, cause);
  line.fail(cause);
}

void choose_value_columns(const std::vector<std::string>& texts, const ImportOptions& options,
                          const Line& line, ListColumns& columns) {
  std::vector<ValueTitle> titles;
  std::vector<std::size_t> unknown;
  for (const std::string& text : texts) {
    titles.push_back(read_value_title(text));
    if (!titles.back().metric && !text.empty() && !field_of_title(text)) unknown.push_back(titles.size() - 1);
  }
  for (const ImportMetric metric : {ImportMetric::latency, ImportMetric::bandwidth}) {
    if (options.metric && options.metric != metric) continue;
    const std::size_t column = choose_value_column(titles, metric, line);
    if (column != ListColumns::absent)
      columns.values.push_back({column, settle_unit(titles[column], options, line)});
  }
  if (!columns.values.empty()) return;
  if (unknown.size() > 1)
    std::erase_if(unknown, [&](std::size_t column) { return !is_unnamed_value(texts[column]); });
  if (unknown.size() == 1)
    columns.values.push_back({unknown[0], settle_unit(titles[unknown[0]], options, line)});
}

ListColumns columns_of_titles(const std::vector<std::string>& titles, const ImportOptions& options,
                              const Line& line) {
  ListColumns columns{.count = titles.size()};
  columns.fields.fill(ListColumns::absent);
  for (std::size_t column = 0; column < titles.size(); ++column) {
    const std::optional<Field> field = field_of_title(titles[column]);
    if (!field) continue;
    std::size_t& place = columns.fields[static_cast<std::size_t>(*field)];
    // Of "src_rank" and "src_host", the name says more.
    if (place == ListColumns::absent || column_key(titles[place]).find("rank") != std::string::npos)
      place = column;
  }
  columns.from_export = columns.has(Field::test) && columns.has(Field::phase) && columns.has(Field::status);
  choose_value_columns(titles, options, line, columns);
  for (std::size_t column = 0; column < titles.size(); ++column) {
    if (is_joined_from(column_key(titles[column]), {"result", "verdict", "outcome"}, {""}) &&
        std::ranges::count(columns.values, column, &ValueColumn::index) == 0)
      columns.verdict = column;
  }
  return columns;
}

}  // namespace

bool is_list_header(const Row& row) {
  // Most rows are data, and a number among the fields shows that quickly.
  const auto is_number = [](const std::string& text) {
    return !text.empty() && text.find_first_not_of("0123456789.,") == std::string::npos;
  };
  if (row.fields.size() < 3 || std::any_of(row.fields.begin(), row.fields.end(), is_number)) return false;
  const auto has = [&](Field field) {
    return std::any_of(row.fields.begin(), row.fields.end(),
                       [&](const std::string& text) { return field_of_title(text) == field; });
  };
  return has(Field::src) && has(Field::dst);
}

ListColumns columns_of_header(const Row& header, const ImportOptions& options) {
  ListColumns columns = columns_of_titles(header.fields, options, header.line);
  if (columns.values.empty()) {
    header.line.fail(
        fmt::format("no title names {}; give --columns, such as src,dst,latency_us,bandwidth_MBps",
                    options.metric ? name_of(*options.metric) : "a latency or a bandwidth"));
  }
  return columns;
}

ListColumns columns_of_option(const ImportOptions& options, std::string_view file) {
  std::vector<std::string> titles = split(options.columns, ',');
  for (std::string& title : titles) {
    title = trim(title);
    if (is_joined_from(column_key(title), {"", "skip", "ignore"}, {""})) title.clear();
    if (title.empty() || field_of_title(title) || read_value_title(title).metric || is_unnamed_value(title))
      continue;
    throw InputError(
        fmt::format("--columns: unknown column {}; use src, dst, latency_us, latency_ns, bandwidth_MBps, "
                    "bandwidth_gbps and the like, value, or - to pass one over",
                    excerpt(title)));
  }
  ListColumns columns = columns_of_titles(titles, options, {.file = file});
  if (!columns.has(Field::src) || !columns.has(Field::dst) || columns.values.empty()) {
    throw InputError("--columns needs src, dst and a value of the metric, such as src,dst,latency_us");
  }
  return columns;
}

}  // namespace fabscope
