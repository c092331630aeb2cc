// Where the preferred addresses of a rail reach nobody, the next ones are tried.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/islands.hpp"
#include "fabscope/inventory/path.hpp"

namespace fabscope {
namespace {

constexpr std::size_t pairs_to_try = 8;  // of a rail
constexpr std::uint8_t most_skipped_addresses = 3;

// "10.1.0.7 on eth1 (RoCE v2, routable IPv4, same subnet)", or "" where the pair has no path.
std::string path_words(Endpoint source, const Endpoint& destination, std::uint8_t skipped,
                       const Settings& settings) {
  source.skipped_addresses = skipped;
  const auto words = [](const auto& path, const auto& entry) {
    return path.outcome.ok()
               ? fmt::format("{} on {} ({})", format_address(entry.value), entry.interface, path.why)
               : "";
  };
  if (capabilities_of(settings.measure).chooses_path) {
    const VerbsPath path = choose_verbs_path(source, destination, settings.address);
    return words(path, path.source_gid);
  }
  const IpPath path = choose_ip_path(source, destination, settings.address);
  return words(path, path.source);
}

struct AddressedRail {
  std::vector<ProbePair> pairs;
  std::string example;
  std::vector<std::string> choices;  // of the example, best first
};

// Those that have another address to try.
std::map<std::int32_t, AddressedRail> rails_with_choices(const Rails& rails, const Settings& settings) {
  std::map<std::int32_t, std::vector<ProbePair>> rings;
  for (const ProbePair& pair : Islands(rails).ring_pairs())
    rings[rails.endpoints[pair.src].rail].push_back(pair);
  std::map<std::int32_t, AddressedRail> found;
  for (const auto& [number, ring] : rings) {
    AddressedRail rail;
    const std::size_t count = std::min(pairs_to_try, ring.size());
    for (std::size_t index = 0; index < count; ++index)
      rail.pairs.push_back(ring[index * ring.size() / count]);
    for (const ProbePair& pair : rail.pairs) {
      std::vector<std::string> choices;
      for (std::uint8_t skipped = 0; skipped <= most_skipped_addresses; ++skipped)
        choices.push_back(
            path_words(rails.endpoints[pair.src], rails.endpoints[pair.dst], skipped, settings));
      choices.erase(std::unique(choices.begin(), choices.end()), choices.end());
      if (choices.size() <= rail.choices.size()) continue;
      rail.choices = std::move(choices);
      rail.example = rails.endpoints[pair.src].name();
    }
    if (rail.choices.size() > 1) found[number] = std::move(rail);
  }
  return found;
}

}  // namespace

void find_working_addresses(Rails& rails, const Settings& settings, const AnswerProbe& probe,
                            const std::function<void()>& announce) {
  const AddressSettings& asked = settings.address;
  if (asked.gid_index >= 0 || asked.vlan >= 0 || !asked.subnet.empty()) return;
  std::map<std::int32_t, AddressedRail> silent = rails_with_choices(rails, settings);
  for (std::uint8_t skipped = 0; !silent.empty(); ++skipped) {
    std::vector<ProbePair> pairs;
    for (const auto& [number, rail] : silent) pairs.insert(pairs.end(), rail.pairs.begin(), rail.pairs.end());
    const std::vector<bool> answers = probe(pairs);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      const auto rail = silent.find(rails.endpoints[pairs[index].src].rail);
      if (!answers.at(index) || rail == silent.end()) continue;
      if (skipped > 0) {
        rails.notes.push_back(fmt::format(
            "On rail {} the preferred addresses reach nobody, so others were used: for {}, {} in place of "
            "{}. If jobs need the preferred ones, check their VLAN and routes; --subnet, --vlan or "
            "--gid-index insists on them.",
            rail->first, rail->second.example, rail->second.choices[skipped], rail->second.choices.front()));
      }
      silent.erase(rail);
    }
    if (silent.empty()) return;
    // A rail that no address helps is judged on its preferred ones.
    const auto is_spent = [&](const auto& rail) { return skipped + 1U >= rail.second.choices.size(); };
    for (Endpoint& port : rails.endpoints) {
      if (const auto rail = silent.find(port.rail); rail != silent.end())
        port.skipped_addresses = is_spent(*rail) ? 0 : skipped + 1;
    }
    std::erase_if(silent, is_spent);
    announce();
  }
}

}  // namespace fabscope
