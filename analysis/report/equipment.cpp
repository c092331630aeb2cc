#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

std::string hosts_of(const RunInfo& run, const std::vector<EndpointId>& ids) {
  std::set<std::string> hosts;
  for (const EndpointId id : ids) hosts.insert(run.endpoints[id].host);
  return compress_hostlist({hosts.begin(), hosts.end()});
}

Html switch_names(const std::vector<std::string>& names) {
  const auto has_blank = [](const std::string& name) { return name.find(' ') != std::string::npos; };
  return std::ranges::any_of(names, has_blank) ? join(names, ", ") : compress_hostlist(names);
}

// The groups of `level` that lie within `members`, and the members that are in none of them.
Html tree_boxes(const RunInfo& run, const RailGroups& rail, std::size_t levels_left,
                const std::vector<EndpointId>& members) {
  if (levels_left == 0) return html("<p class=names>{}</p>", hosts_of(run, members));
  std::set<EndpointId> unplaced(members.begin(), members.end());
  Html boxes;
  std::size_t number = 0;
  for (const std::vector<EndpointId>& group : rail.levels[levels_left - 1]) {
    ++number;
    if (group.empty() || !unplaced.contains(group.front())) continue;
    for (const EndpointId id : group) unplaced.erase(id);
    Html name = rail.switches.empty() ? Html() : switch_names(rail.switches[levels_left - 1][number - 1]);
    if (name.empty())
      name = levels_left == 1 ? html("Leaf {}", number) : html("Level {} group {}", levels_left, number);
    boxes += html("<div class=\"{}\"><p><b>{}</b> {}</p>{}</div>", levels_left == 1 ? "leaf" : "branch", name,
                  counted(group.size(), "port"), tree_boxes(run, rail, levels_left - 1, group));
  }
  if (!unplaced.empty()) {
    boxes += html("<div class=\"leaf unplaced\"><p><b>Not placed</b></p>{}</div>",
                  tree_boxes(run, rail, 0, {unplaced.begin(), unplaced.end()}));
  }
  return html("<div class=boxes>{}</div>", boxes);
}

Html rail_tree(const RunInfo& run, const RailGroups& rail) {
  if (rail.levels.empty())
    return hint("No structure is visible: one switch, or too few or too noisy readings to tell.");
  std::vector<EndpointId> members;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    if (run.endpoints[id].rail == rail.rail) members.push_back(id);
  }
  Html boxes = tree_boxes(run, rail, rail.levels.size(), members);
  if (!rail.switches.empty() && !rail.switches.back().front().empty())
    boxes =
        html("<div class=branch><p><b>{}</b></p>{}</div>", switch_names(rail.switches.back().front()), boxes);
  return html("{}{}", hint(rail.inferred ? "Inferred from latency alone." : "From the topology file."),
              boxes);
}

Html counter_table(const ReportedRun& run, bool errors) {
  constexpr std::size_t most_rows = 200;
  std::vector<std::vector<Html>> rows;
  std::size_t total = 0;
  for (const RisenCounter& counter : run.summary.risen_counters) {
    if (counter.is_error != errors || ++total > most_rows) continue;
    rows.push_back({run.source->info().endpoints[counter.endpoint].name(), counter.name,
                    html(counter.saturated ? "{} or more (saturated)" : "{}", counter.rise)});
  }
  if (rows.empty()) return {};
  Html body = table({"Port", "Counter", ">Rise"}, rows);
  if (total > most_rows) body += hint(html("The worst {} of {}; the result file has all.", most_rows, total));
  if (errors) return body;
  return html(
      "<details><summary>Congestion counters, which rise on a healthy loaded fabric too "
      "({})</summary>{}</details>",
      total, body);
}

Html counters_of(const ReportedRun& run) {
  const Html errors = counter_table(run, true);
  if (!errors.empty()) return html("{}{}", errors, counter_table(run, false));
  bool compared = false;
  run.source->scan_counters([&](const CounterSnapshot& snapshot) {
    compared =
        compared || (!snapshot.baseline && std::ranges::any_of(snapshot.counters, [](const Counter& counter) {
          return counter.state == CounterState::ok;
        }));
  });
  return html("<p>{}</p>{}",
              compared ? "No error counter that could be read rose."
                       : "This run has no counters from before and after.",
              counter_table(run, false));
}

// What like ports should have in common.
using Traits = std::array<std::string, 7>;
constexpr std::array trait_headings{"State", "Link", "Rate", "MTU", "PCIe", "Adapter", "Firmware"};

Traits traits_of(const Endpoint& port) {
  return {std::string(name_of(port.state)),
          port.link_layer == LinkLayer::unknown ? "" : std::string(name_of(port.link_layer)),
          port.rate_gbps > 0 ? std::string(trim(format_gbps(port.rate_gbps) + ' ' + port.speed_name)) : "",
          port.mtu_bytes > 0 ? std::to_string(port.mtu_bytes) : "",
          port.pcie_width > 0 ? fmt::format("{:g} GT/s x{}", port.pcie_speed_gts, port.pcie_width) : "",
          port.board_id.empty() ? port.driver : port.board_id,
          port.firmware};
}

std::map<std::int32_t, Traits> usual_traits_by_rail(const RunInfo& run) {
  std::map<std::int32_t, std::array<std::map<std::string, std::size_t>, trait_headings.size()>> counts;
  std::map<std::int32_t, Traits> usual;
  for (const Endpoint& port : run.endpoints) {
    const Traits traits = traits_of(port);
    for (std::size_t trait = 0; trait < traits.size(); ++trait) {
      std::map<std::string, std::size_t>& seen = counts[port.rail][trait];
      std::string& leader = usual[port.rail][trait];
      if (!traits[trait].empty() && ++seen[traits[trait]] > seen[leader]) leader = traits[trait];
    }
    usual[port.rail][0] = name_of(PortState::active);
  }
  return usual;
}

Html ports_by_hosts(const RunInfo& run, const std::vector<EndpointId>& ids) {
  std::vector<std::string> names;
  for (const EndpointId id : ids) names.push_back(run.endpoints[id].name());
  Html lines;
  for (const std::string& line : folded_ports(names)) lines += html("<p class=names>{}</p>", line);
  return lines;
}

Html kinds_of_port(const RunInfo& run) {
  const std::map<std::int32_t, Traits> usual = usual_traits_by_rail(run);
  // Keyed by the markup, which holds both the traits and which of them are odd.
  std::map<std::vector<std::string>, std::vector<EndpointId>> kinds;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail == no_rail) continue;
    std::vector<std::string> cells;
    for (const std::string& trait : traits_of(port)) {
      const bool odd = !trait.empty() && trait != usual.at(port.rail)[cells.size()];
      cells.push_back(
          html(odd ? "<mark>{}</mark>" : "<span class=whole>{}</span>", trait.empty() ? "–" : trait)
              .markup());
    }
    kinds[cells].push_back(id);
  }
  std::multimap<std::size_t, std::vector<Html>, std::greater<>> commonest_first;
  for (const auto& [cells, ids] : kinds) {
    std::vector<Html> row{ids.size(), ports_by_hosts(run, ids)};
    for (const std::string& cell : cells) row.push_back(Html::trusted(cell));
    commonest_first.emplace(ids.size(), std::move(row));
  }
  std::vector<std::vector<Html>> rows;
  for (auto& entry : commonest_first) rows.push_back(std::move(entry.second));
  std::vector<std::string> headings{">Ports", "Which"};
  headings.insert(headings.end(), trait_headings.begin(), trait_headings.end());
  return table(headings, rows);
}

Html excluded_ports(const RunInfo& run) {
  std::map<std::string, std::vector<EndpointId>> by_reason;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    if (run.endpoints[id].rail == no_rail) by_reason[run.endpoints[id].excluded_because].push_back(id);
  }
  std::vector<std::vector<Html>> rows;
  for (const auto& [reason, ids] : by_reason) rows.push_back({ids.size(), ports_by_hosts(run, ids), reason});
  return rows.empty() ? Html() : html("<h3>Not measured</h3>{}", table({">Ports", "Which", "Why"}, rows));
}

// Lines of text: a table of 8,000 rows would cost the page a second.
Html port_addresses(const RunInfo& run) {
  std::size_t name_width = 0;
  for (const Endpoint& port : run.endpoints)
    name_width = std::max(name_width, std::min<std::size_t>(port.name().size(), 60));
  Html lines;
  const auto add = [&](const auto&... cells) {
    lines += html("{}\n", fmt::format(fmt::runtime("{1:{0}}  {2:>4}  {3:18}  {4:>5}  {5:12}  {6:>4}  {7}"),
                                      name_width, cells...));
  };
  const auto known = [](bool is_known, auto number) { return is_known ? std::to_string(number) : "-"; };
  add("port", "rail", "GUID", "LID", "PCI", "NUMA", "GID");
  for (const Endpoint& port : run.endpoints) {
    add(port.name(), known(port.rail != no_rail, port.rail), port.guid == 0 ? "-" : format_guid(port.guid),
        known(port.lid != 0, port.lid), port.pci_address, known(port.numa_node >= 0, port.numa_node),
        port.gid);
  }
  return html("<details><summary>Addresses of all {} ports</summary><pre class=listing>{}</pre></details>",
              run.endpoints.size(), lines);
}

}  // namespace

std::vector<std::string> folded_ports(const std::vector<std::string>& endpoint_names) {
  std::map<std::string, std::vector<std::string>> hosts_by_device;
  for (const std::string& name : endpoint_names) {
    const std::size_t slash = name.rfind('/');
    hosts_by_device[slash == std::string::npos ? "" : name.substr(slash + 1)].push_back(
        name.substr(0, slash));
  }
  std::map<std::string, std::vector<std::string>> devices_by_hosts;
  for (const auto& [device, hosts] : hosts_by_device)
    devices_by_hosts[compress_hostlist(hosts)].push_back(device);
  std::vector<std::string> lines;
  for (const auto& [hosts, devices] : devices_by_hosts) {
    const std::string ports = join(devices, ", ");
    lines.push_back(ports.empty() ? hosts : fmt::format("{} on {}", ports, hosts));
  }
  return lines;
}

Html tree_section(const ReportedRun& run) {
  // Rails that are cabled alike are shown once.
  std::vector<std::pair<Html, std::vector<std::string>>> trees;
  for (const RailGroups& rail : run.summary.groups) {
    Html tree = rail_tree(run.source->info(), rail);
    auto same =
        std::ranges::find_if(trees, [&](const auto& seen) { return seen.first.markup() == tree.markup(); });
    if (same == trees.end()) same = trees.insert(same, {tree, {}});
    same->second.push_back(std::to_string(rail.rail));
  }
  Html body;
  for (const auto& [tree, rails] : trees) {
    body += html("<details class=printed{}><summary>{} {}</summary>{}</details>", body.empty() ? " open" : "",
                 rails.size() > 1 ? "Rails" : "Rail", join(rails, ", "), tree);
  }
  return section("tree", "Switch hierarchy", body);
}

Html counters_section(const ReportInput& input) {
  return section("counters", "Counters that rose", for_each_run(input, counters_of));
}

Html inventory_section(const RunInfo& run) {
  return section("inventory", "Inventory",
                 html("{}{}{}{}",
                      hint(html("Ports that are alike share a row. <mark>Marked</mark> values differ from "
                                "most of their rail.")),
                      kinds_of_port(run), excluded_ports(run), port_addresses(run)));
}

}  // namespace fabscope::report
