#include <fmt/core.h>

#include "earlier_run.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/store/run_reader.hpp"

namespace fabscope {
namespace {

using Flags = std::map<std::string, std::string>;

class Contradictions {
 public:
  Contradictions(const Flags& given, const Flags& earlier) : given_(given), earlier_(earlier) {}

  // A setting that is not at its default was asked for, if only by way of --spec.
  template <class Group, class Value>
  void compare(const std::string& flag, Value Group::*member, const Group& wanted, const Group& earlier) {
    const bool asked = given_.contains(flag) || wanted.*member != Group{}.*member;
    if (asked && wanted.*member != earlier.*member) add(flag);
  }

  void compare_text(const std::string& flag) {
    if (given_.contains(flag) && (!earlier_.contains(flag) || earlier_.at(flag) != given_.at(flag)))
      add(flag);
  }

  [[nodiscard]] const std::vector<std::string>& found() const { return found_; }

 private:
  void add(const std::string& flag) {
    found_.push_back(fmt::format("--{} (then {}, now {})", flag,
                                 earlier_.contains(flag) ? earlier_.at(flag) : "not given",
                                 given_.contains(flag) ? given_.at(flag) : "implied by another flag"));
  }

  const Flags& given_;
  const Flags& earlier_;
  std::vector<std::string> found_;
};

void compare_plans(Contradictions& list, const PlanSettings& wanted, const PlanSettings& earlier) {
  const auto compare = [&](const char* flag, auto member) { list.compare(flag, member, wanted, earlier); };
  compare("pattern", &PlanSettings::pattern);
  compare("rails", &PlanSettings::rails);
  compare("test", &PlanSettings::tests);
  compare("size", &PlanSettings::sizes_bytes);
  compare("bidirectional", &PlanSettings::bidirectional);
  compare("qp", &PlanSettings::queue_pairs);
  compare("turns", &PlanSettings::turns);
  compare("memory", &PlanSettings::memories);
  compare("rounds", &PlanSettings::rounds);
  compare("seed", &PlanSettings::seed);
  compare("soak", &PlanSettings::soak_seconds);
  compare("background", &PlanSettings::background);
  compare("pairs", &PlanSettings::listed_pairs);
}

void compare_addresses(Contradictions& list, const AddressSettings& wanted, const AddressSettings& earlier) {
  const auto compare = [&](const char* flag, auto member) { list.compare(flag, member, wanted, earlier); };
  compare("gid-index", &AddressSettings::gid_index);
  compare("vlan", &AddressSettings::vlan);
  compare("subnet", &AddressSettings::subnet);
  compare("pkey", &AddressSettings::pkey);
  compare("sl", &AddressSettings::service_level);
  compare("tclass", &AddressSettings::traffic_class);
  compare("mtu", &AddressSettings::mtu_bytes);
}

void compare_measuring(Contradictions& list, const MeasureSettings& wanted, const MeasureSettings& earlier) {
  const auto compare = [&](const char* flag, auto member) { list.compare(flag, member, wanted, earlier); };
  compare("transport", &MeasureSettings::transport);
  compare("connection", &MeasureSettings::connection);
  compare("atomic", &MeasureSettings::atomic);
  compare("iters", &MeasureSettings::iterations);
  compare("duration", &MeasureSettings::duration_seconds);
  compare("timeout", &MeasureSettings::timeout_seconds);
  compare("tx-depth", &MeasureSettings::send_depth);
  compare("post-list", &MeasureSettings::post_list);
  compare("cq-mod", &MeasureSettings::cq_moderation);
  compare("inline-size", &MeasureSettings::inline_bytes);
  compare("no-relaxed-ordering", &MeasureSettings::relaxed_ordering);
  compare("hugepages", &MeasureSettings::huge_pages);
  compare("no-ece", &MeasureSettings::ece);
  compare("gpu-map", &MeasureSettings::gpu_map);
  compare("verify", &MeasureSettings::verify);
}

}  // namespace

std::optional<EarlierSettings> earlier_settings(const Settings& wanted, const Flags& given,
                                                const CampaignOptions& options) {
  const std::string path = earlier_run_path(options);
  if (path.empty()) return std::nullopt;
  const std::unique_ptr<RunSource> earlier = open_run(path);
  const RunInfo& run = earlier->info();
  if (run.origin == Origin::imported) {
    throw InputError(fmt::format("{} holds imported results, which cannot be measured again", path));
  }

  Contradictions list(given, run.requested);
  PlanSettings plan = wanted.plan;
  if (options.prefers_cover && run.settings.plan.pattern == Pattern::cover) plan.pattern = Pattern::cover;
  compare_plans(list, plan, run.settings.plan);
  compare_addresses(list, wanted.address, run.settings.address);
  compare_measuring(list, wanted.measure, run.settings.measure);
  list.compare_text("device");
  list.compare_text("rail-map");
  if (list.found().empty()) return EarlierSettings{run.settings, run.requested};
  throw InputError(fmt::format("{} was measured with other settings: {}. Leave them out to take the file's",
                               path, join(list.found(), ", ")));
}

}  // namespace fabscope
