#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

// What is slow throughout has no outliers: hold each rail to its links' rate and to the other rails.
namespace fabscope::verdict {
namespace {

constexpr double rail_load_effect = 0.22;
constexpr double least_rail_latency_us = 0.45;

struct Remedies {
  std::string words;
  bool settings_suffice = false;  // other settings reach the limit, so the fabric is not what falls short
};

std::string variation_words(const RailLevel& level, const Measurement& row) {
  if (row.load == Load::one_rail) return "this rail alone";
  if (row.size_bytes != level.size_bytes) return format_bytes(row.size_bytes) + " messages";
  return counted(row.queue_pairs, "queue pair");
}

Remedies remedies_of(const RailLevel& level, double enough_gbps) {
  std::map<std::string, std::vector<float>> tried;
  if (known(level.alone)) tried["one pair alone"] = {static_cast<float>(level.alone)};
  std::set<std::string> settings;
  for (const Measurement& row : level.experiments) {
    tried[variation_words(level, row)].push_back(row.value());
    if (row.load != Load::one_rail) settings.insert(variation_words(level, row));
  }
  if (tried.empty()) return {" It was not retested with other settings."};
  Remedies remedies;
  std::vector<std::string> results;
  std::vector<std::string> helped;
  for (const auto& [variation, values] : tried) {
    const double gbps = median_of(values);
    results.push_back(fmt::format("{} {}", variation, format_gbps(gbps)));
    // The other settings are tried alone, so they get no credit for what being alone does.
    const bool is_setting = settings.contains(variation);
    if (gbps < 1.05 * (is_setting ? std::fmax(level.alone, level.swept) : level.swept)) continue;
    helped.push_back(variation);
    remedies.settings_suffice =
        remedies.settings_suffice || (is_setting && gbps >= enough_gbps && !(level.alone >= enough_gbps));
  }
  remedies.words = fmt::format(" Tried: {}. {}.", join(results, ", "),
                               helped.empty() ? "Nothing helped" : "What helped: " + join(helped, ", "));
  return remedies;
}

std::optional<std::int32_t> rail_of(const RailLevel& level) {
  return level.rail == no_rail ? std::nullopt : std::optional(level.rail);
}

// What its healthy pairs reach, as far as is known.
double best_of(const RailLevel& level) {
  return level.swept_shows_best && !level.noisy ? level.swept : level.alone;
}

void recheck_rail(const RailLevel& level, Inquiry& inquiry) {
  if (inquiry.suspects && !level.near_pairs.empty()) inquiry.suspects->slow_rails.push_back(level.near_pairs);
}

void add_rail_cause(const RailLevel& level, double badness, const std::string& words, Inquiry& inquiry) {
  const Symptom symptom = is_latency(level.test) ? Symptom::latency : Symptom::slow;
  inquiry.causes.push_back(
      whole_cause(inquiry.context, rail_of(level), symptom,
                  fmt::format("{}: {}", test_words(level.test, level.size_bytes), words)));
  inquiry.causes.back().level = badness;
}

// False if the rail falls short.
bool hold_to_link_rate(const RailLevel& level, Inquiry& inquiry) {
  const double least = least_share_of_link(inquiry.context, level.test, level.size_bytes);
  const double enough_gbps = least * level.nominal_gbps;
  if (enough_gbps <= 0) return true;
  const double gbps = level.swept >= enough_gbps || level.swept_shows_best ? level.swept : level.alone;
  if (known(gbps)) inquiry.checked_limits.insert("min_fraction_of_link");
  if (level.swept < enough_gbps) recheck_rail(level, inquiry);
  if (!(gbps < enough_gbps)) return true;
  const Remedies remedies = remedies_of(level, enough_gbps);
  const std::string words =
      fmt::format("the best pairs reach {}, {} of the {} that link, MTU and PCIe allow; the limit is {}.{}",
                  format_gbps(gbps), percent(gbps / level.nominal_gbps), format_gbps(level.nominal_gbps),
                  percent(least), remedies.words);
  if (remedies.settings_suffice) {
    inquiry.notes.push_back(
        fmt::format("Rail {} needs other settings to fill its links: {}", std::max(level.rail, 0), words));
  } else {
    add_rail_cause(level, std::log(level.nominal_gbps / gbps), words, inquiry);
  }
  return false;
}

// Imported names say no more about a port's type than its driver's prefix, such as "mlx5".
bool are_alike(const Context& context, const RailLevel& one, const RailLevel& other) {
  const auto type_of_rail = [&](std::int32_t rail) {
    const Endpoint& port = *std::ranges::find(context.info.endpoints, rail, &Endpoint::rail);
    return std::tuple(port.link_layer, port.software,
                      port.device.substr(0, port.device.find_first_of("_0123456789")));
  };
  return one.rail != other.rail && one.test == other.test && one.size_bytes == other.size_bytes &&
         std::abs(one.nominal_gbps - other.nominal_gbps) <= 0.02 * one.nominal_gbps &&
         type_of_rail(one.rail) == type_of_rail(other.rail);
}

// The better median of the like rails' figures; NaN without any.
template <class Figure>
double of_like_rails(const Inquiry& inquiry, const RailLevel& level, Figure figure_of) {
  std::vector<float> figures;
  const float sign = is_latency(level.test) ? 1 : -1;
  for (const RailLevel& other : inquiry.rail_levels) {
    if (known(figure_of(other)) && are_alike(inquiry.context, level, other))
      figures.push_back(sign * figure_of(other));
  }
  return sign * quantile_of(figures, 0.34);
}

double least_rail_effect(const Context& context, const RailLevel& level, double like) {
  if (level.noisy) return std::max(is_latency(level.test) ? 1.6 : 0.9, 5 * level.noise);
  if (!is_latency(level.test))
    return std::max(-std::log(context.spec.bandwidth.min_fraction_of_peers.value_or(0.88)), 2 * level.noise);
  return std::log(
      context.spec.latency.max_ratio_to_peers.value_or(1 + std::max(0.25, least_rail_latency_us / like)));
}

void compare_with_other_rails(const RailLevel& level, Inquiry& inquiry) {
  const auto shortfall = [&](double own, double like) {
    return std::log(is_latency(level.test) ? own / like : like / own);
  };
  const double like_swept = of_like_rails(inquiry, level, [](const RailLevel& one) { return one.swept; });
  const double least = least_rail_effect(inquiry.context, level, like_swept);
  const double like_mean =
      of_like_rails(inquiry, level, [](const RailLevel& one) { return one.loaded_mean; });
  // With two leaves, the median latency is that of the near pairs or of the far ones by chance.
  const bool mean_agrees = !is_latency(level.test) || shortfall(level.loaded_mean, like_mean) >= 0.8 * least;
  if (mean_agrees && shortfall(level.swept, like_swept) >= least) {
    recheck_rail(level, inquiry);
    const double own = known(best_of(level)) || level.noisy ? best_of(level) : level.swept;
    if (shortfall(own, like_swept) >= least) {
      const std::string tried = is_latency(level.test) ? "" : remedies_of(level, INFINITY).words;
      return add_rail_cause(
          level, shortfall(own, like_swept),
          fmt::format("its pairs reach {} against {} on like rails.{}", reading_words(level.test, own),
                      reading_words(level.test, like_swept), tried),
          inquiry);
    }
  }
  if (is_latency(level.test) || level.noisy || !(shortfall(level.loaded_mean, like_mean) >= rail_load_effect))
    return;
  add_rail_cause(level, shortfall(level.loaded_mean, like_mean),
                 fmt::format("under load its pairs average {} against {} on like rails.",
                             format_gbps(level.loaded_mean), format_gbps(like_mean)),
                 inquiry);
  inquiry.causes.back().finding.advice = advice_for(FindingKind::rail, Symptom::slow, Extent::under_load);
}

}  // namespace

void judge_rails(Inquiry& inquiry) {
  for (const RailLevel& level : inquiry.rail_levels) {
    if (!known(level.swept) || !hold_to_link_rate(level, inquiry)) continue;
    // Two hosts do not show whether it is the rail or one of its two ports.
    if (level.rail == no_rail) continue;
    const std::size_t before = inquiry.causes.size();
    compare_with_other_rails(level, inquiry);
    if (inquiry.causes.size() == before || inquiry.causes.back().finding.subjects.size() != 2) continue;
    Finding& finding = inquiry.causes.back().finding;
    finding.kind = FindingKind::port;
    finding.candidates = {{finding.subjects[0]}, {finding.subjects[1]}};
    finding.subjects.clear();
    finding.advice = "Two hosts cannot show which end it is; run with a third. " +
                     advice_for(FindingKind::port, finding.symptom);
  }
}

}  // namespace fabscope::verdict
