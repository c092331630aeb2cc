#include "fabscope/inventory/rails.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/tally.hpp"
#include "slots.hpp"

namespace fabscope {
namespace {

bool is_named_by(const Endpoint& port, const std::string& name) {
  return name == port.device || name == port.interface || name == port.pci_address ||
         name == port.device + ':' + std::to_string(port.port);
}

[[noreturn]] void reject_port_name(std::string_view flag, const std::string& name,
                                   const std::vector<Endpoint>& ports) {
  constexpr std::size_t most_listed = 24;
  std::set<std::string> distinct;
  for (const Endpoint& port : ports) distinct.insert(fmt::format("{}:{}", port.device, port.port));
  std::vector<std::string> known(distinct.begin(), distinct.end());
  std::sort(known.begin(), known.end(), natural_less);
  if (known.size() > most_listed) {
    known.resize(most_listed);
    known.emplace_back("...");
  }
  throw InputError(
      printable(fmt::format("{}: no host has a port '{}'; the ports are {}", flag, name, join(known, ", "))));
}

bool any_is_named_by(const std::vector<Endpoint>& ports, const std::string& name) {
  return std::any_of(ports.begin(), ports.end(),
                     [&](const Endpoint& port) { return is_named_by(port, name); });
}

void require_known_name(std::string_view flag, const std::string& name, const std::vector<Endpoint>& ports) {
  if (ports.empty()) return;  // why there is none is the better message
  if (!any_is_named_by(ports, name)) reject_port_name(flag, name, ports);
}

class RailFinder {
 public:
  RailFinder(std::vector<Endpoint> ports, const std::vector<std::string>& hosts, const RailOptions& options)
      : ports_(std::move(ports)), options_(options) {
    for (const std::string& host : hosts) index_of(host);
    for (Endpoint& port : ports_) {
      port.rail = no_rail;
      const std::size_t host = index_of(port.host);
      all_ports_[host].push_back(&port);
    }
    for (HostPorts& own : all_ports_) {
      std::stable_sort(own.begin(), own.end(),
                       [](auto* left, auto* right) { return position_less(*left, *right); });
    }
  }

  Rails find() {
    for (const std::string& name : options_.devices) require_known_name("--device", name, ports_);
    std::vector<HostPorts> candidates = wanted_ports();
    const bool map_is_complete = std::any_of(options_.map.begin(), options_.map.end(),
                                             [](const RailMapEntry& entry) { return entry.hosts.empty(); });
    if (!map_is_complete) find_by_slot(candidates);
    if (!options_.map.empty()) apply_map(with_virtual_functions(std::move(candidates)));
    exclude_lone_ports();
    return finish();
  }

 private:
  std::size_t index_of(const std::string& host) {
    const auto [entry, added] = host_indices_.try_emplace(host, hosts_.size());
    if (added) {
      hosts_.push_back(host);
      all_ports_.emplace_back();
    }
    return entry->second;
  }

  std::vector<HostPorts> wanted_ports() {
    std::vector<HostPorts> wanted = all_ports_;
    for (HostPorts& own : wanted) {
      for (Endpoint* port : own) {
        const bool named = std::any_of(options_.devices.begin(), options_.devices.end(),
                                       [&](const std::string& name) { return is_named_by(*port, name); });
        if (!options_.devices.empty() && !named) port->excluded_because = unnamed_port_reason;
        if (named && port->excluded_because == virtual_function_reason) port->excluded_because.clear();
      }
      std::erase_if(own, [](const Endpoint* port) { return !port->excluded_because.empty(); });
      if (!own.empty()) ++equipped_hosts_;
    }
    return wanted;
  }

  // The map may name them, but they must not shift the numbers of the rails that were found.
  [[nodiscard]] std::vector<HostPorts> with_virtual_functions(std::vector<HostPorts> candidates) const {
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      for (Endpoint* port : all_ports_[host]) {
        if (port->excluded_because == virtual_function_reason) candidates[host].push_back(port);
      }
    }
    return candidates;
  }

  void find_by_slot(std::vector<HostPorts> candidates) {
    const bool choose = options_.devices.empty();
    if (choose) exclude_lesser_interfaces(candidates);
    const std::vector<Slot> slots = match_slots(candidates, notes_);
    const auto reasons = choose ? reasons_to_exclude(slots) : std::vector<std::string>(slots.size());
    std::int32_t rail = 0;
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      for (Endpoint* port : slots[slot]) {
        if (port == nullptr) continue;
        port->excluded_because = reasons[slot];
        if (reasons[slot].empty()) port->rail = rail;
      }
      if (reasons[slot].empty()) ++rail;
    }
  }

  // Entries for every host come first, so that those for named hosts override them.
  std::vector<std::vector<const RailMapEntry*>> map_entries_by_host() {
    std::vector<std::vector<const RailMapEntry*>> entries(hosts_.size());
    for (const RailMapEntry& entry : options_.map) {
      if (!entry.hosts.empty()) continue;
      for (auto& own : entries) own.push_back(&entry);
    }
    std::size_t unused = 0;
    for (const RailMapEntry& entry : options_.map) {
      bool used = entry.hosts.empty();
      for (const std::string& host : entry.hosts) {
        const auto found = host_indices_.find(host);
        if (found == host_indices_.end()) continue;
        entries[found->second].push_back(&entry);
        used = true;
      }
      if (!used) ++unused;
    }
    if (unused > 0)
      notes_.push_back(fmt::format("--rail-map has {} for no host of this job.", counted(unused, "line")));
    return entries;
  }

  void apply_map(const std::vector<HostPorts>& candidates) {
    const auto entries = map_entries_by_host();
    std::map<std::string, std::vector<std::size_t>> hosts_without;  // by the port's name
    std::set<std::string> known_names;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      std::map<Endpoint*, std::int32_t> mapped;
      std::map<std::string, const RailMapEntry*> unmatched;  // the last entry for each name
      for (const RailMapEntry* entry : entries[host]) {
        if (!apply_entry(*entry, host, candidates[host], mapped)) unmatched[entry->port] = entry;
      }
      for (const auto& [name, entry] : unmatched) {
        if (entry->rail == no_rail && !entry->hosts.empty()) {
          hosts_without[name].push_back(host);
        } else if (known_names.insert(name).second) {
          require_known_name("--rail-map", name, ports_);
        }
      }
      apply_host_map(candidates[host], mapped);
    }
    for (const auto& [name, hosts] : hosts_without) waive_absent_port(name, hosts);
  }

  // False if it names none of `ports`.
  bool apply_entry(const RailMapEntry& entry, std::size_t host, const HostPorts& ports,
                   std::map<Endpoint*, std::int32_t>& mapped) {
    bool matched = false;
    for (Endpoint* port : ports) {
      if (!is_named_by(*port, entry.port)) continue;
      std::int32_t& rail = mapped.try_emplace(port, port->rail).first->second;
      if (entry.rail == no_rail) waived_.emplace(host, rail);
      rail = entry.rail;
      matched = true;
    }
    return matched;
  }

  // The rail meant is the one that the name has on most other hosts; a dual-port device has two.
  void waive_absent_port(const std::string& name, const std::vector<std::size_t>& hosts) {
    std::map<std::uint32_t, Tally<std::int32_t>> rails_by_port_number;
    for (const Endpoint& port : ports_) {
      if (port.rail != no_rail && is_named_by(port, name)) rails_by_port_number[port.port].add(port.rail);
    }
    for (const auto& [number, rails] : rails_by_port_number) {
      for (const std::size_t host : hosts) waived_.emplace(host, rails.usual());
    }
    // No error, since a site's one map must also serve a job of only its smaller hosts.
    if (!any_is_named_by(ports_, name))
      notes_.push_back(
          printable(fmt::format("--rail-map leaves out '{}', which no host of this job has.", name)));
  }

  static void apply_host_map(const HostPorts& ports, const std::map<Endpoint*, std::int32_t>& mapped) {
    std::map<std::int32_t, const Endpoint*> holders;
    for (const auto& [port, rail] : mapped) {
      port->rail = rail;
      port->excluded_because = rail == no_rail ? "left out by --rail-map" : "";
      if (rail == no_rail || holders.try_emplace(rail, port).second) continue;
      throw InputError(
          printable(fmt::format("--rail-map puts both {} and {} on rail {}; a host has one port "
                                "on a rail",
                                holders[rail]->name(), port->name(), rail)));
    }
    for (Endpoint* port : ports) {
      if (mapped.contains(port)) continue;
      if (holders.contains(port->rail)) port->rail = no_rail;
      if (port->rail == no_rail && port->excluded_because.empty())
        port->excluded_because = "not in --rail-map";
    }
  }

  [[nodiscard]] std::map<std::int32_t, std::vector<Endpoint*>> members_by_rail() {
    std::map<std::int32_t, std::vector<Endpoint*>> members;
    for (Endpoint& port : ports_) {
      if (port.rail != no_rail) members[port.rail].push_back(&port);
    }
    return members;
  }

  // A rail that few hosts have is theirs alone; the others lack nothing.
  [[nodiscard]] bool is_expected_everywhere(std::size_t members) const {
    return 2 * members >= equipped_hosts_ || !options_.devices.empty();
  }

  [[nodiscard]] bool is_waived_by_all_others(const Endpoint& port) const {
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      if (hosts_[host] != port.host && !waived_.contains({host, port.rail})) return false;
    }
    return hosts_.size() > 1;
  }

  void exclude_lone_ports() {
    for (const auto& [rail, members] : members_by_rail()) {
      if (members.size() > 1) continue;
      if (is_expected_everywhere(1) && !is_waived_by_all_others(*members.front())) continue;
      members.front()->rail = no_rail;
      members.front()->excluded_because = lone_port_reason;
    }
  }

  static Endpoint placeholder_for(const std::vector<Endpoint*>& members) {
    Tally<std::tuple<std::string, std::uint32_t, LinkLayer>> names;
    for (const Endpoint* port : members) names.add({port->device, port->port, port->link_layer});
    Endpoint missing{.rail = members.front()->rail, .state = PortState::missing};
    std::tie(missing.device, missing.port, missing.link_layer) = names.usual();
    return missing;
  }

  void add_host(std::size_t host, const std::map<std::int32_t, Endpoint>& placeholders,
                std::vector<Endpoint>& endpoints) {
    std::vector<Endpoint> own;
    for (const Endpoint* port : all_ports_[host]) own.push_back(*port);
    for (const auto& [given_rail, placeholder] : placeholders) {
      if (waived_.contains({host, given_rail})) continue;
      Endpoint missing = placeholder;
      if (std::any_of(own.begin(), own.end(),
                      [&](const Endpoint& port) { return port.rail == missing.rail; })) {
        continue;
      }
      missing.host = hosts_[host];
      // When a device vanishes, the next one takes its name.
      if (std::any_of(own.begin(), own.end(),
                      [&](const Endpoint& port) { return port.name() == missing.name(); })) {
        missing.device = fmt::format("missing-rail{}", missing.rail);
      }
      own.push_back(std::move(missing));
    }
    std::vector<std::pair<std::uint32_t, std::size_t>> order;  // no_rail sorts last
    for (std::size_t index = 0; index < own.size(); ++index) order.emplace_back(own[index].rail, index);
    std::sort(order.begin(), order.end());
    for (const auto& [rail, index] : order) endpoints.push_back(std::move(own[index]));
  }

  Rails finish() {
    Rails rails{.notes = std::move(notes_)};
    std::map<std::int32_t, Endpoint> placeholders;  // by the rail's number before gaps are closed
    for (const auto& [number, members] : members_by_rail()) {
      for (Endpoint* port : members) port->rail = rails.count;
      ++rails.count;
      if (is_expected_everywhere(members.size())) placeholders[number] = placeholder_for(members);
    }
    rails.endpoints.reserve(ports_.size());
    for (std::size_t host = 0; host < hosts_.size(); ++host) add_host(host, placeholders, rails.endpoints);
    return rails;
  }

  std::vector<Endpoint> ports_;
  const RailOptions& options_;
  std::vector<std::string> hosts_;
  std::map<std::string, std::size_t> host_indices_;
  std::vector<HostPorts> all_ports_;  // by host
  std::size_t equipped_hosts_ = 0;    // that have a port which could be on a rail
  std::set<std::pair<std::size_t, std::int32_t>>
      waived_;  // (host, rail) that the map leaves empty on purpose
  std::vector<std::string> notes_;
};

}  // namespace

Rails find_rails(std::vector<Endpoint> ports, const std::vector<std::string>& hosts,
                 const RailOptions& options) {
  return RailFinder(std::move(ports), hosts, options).find();
}

const Endpoint& example_peer(const Endpoint& port, const Rails& rails) {
  const auto peer = std::find_if(rails.endpoints.begin(), rails.endpoints.end(), [&](const Endpoint& other) {
    return other.rail == port.rail && other.host != port.host && other.state == PortState::active;
  });
  return peer == rails.endpoints.end() ? port : *peer;
}

}  // namespace fabscope
