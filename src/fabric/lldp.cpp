// `lldpctl -f json` and `-f json0`. In json an element that has a name is the value under that name, and a
// list of one is that one; in json0 everything is a list, and a name is a member.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "fabscope/core/text.hpp"
#include "port_finder.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

using Json = nlohmann::json;

std::vector<const Json*> elements_of(const Json& parent, const char* key) {
  std::vector<const Json*> elements;
  const auto found = parent.find(key);
  if (found == parent.end()) return elements;
  if (!found->is_array()) return {&*found};
  for (const Json& element : *found) elements.push_back(&element);
  return elements;
}

const Json& first_of(const Json& parent, const char* key) {
  static const Json none;
  const std::vector<const Json*> elements = elements_of(parent, key);
  return elements.empty() ? none : *elements.front();
}

std::string text_of(const Json& parent, const char* key) {
  const Json& element = first_of(parent, key);
  const Json& text = element.is_object() ? first_of(element, "value") : element;
  return text.is_string() ? std::string(trim(text.get_ref<const std::string&>())) : "";
}

// `member` is one that the element itself always has.
std::vector<std::pair<std::string, const Json*>> named_elements(const Json& parent, const char* key,
                                                                const char* member) {
  std::vector<std::pair<std::string, const Json*>> named;
  for (const Json* element : elements_of(parent, key)) {
    if (element->contains(member)) {
      named.emplace_back(text_of(*element, "name"), element);
    } else if (element->is_object()) {
      for (auto entry = element->begin(); entry != element->end(); ++entry)
        named.emplace_back(entry.key(), &*entry);
    }
  }
  return named;
}

struct LldpNeighbour {
  std::string name;
  std::string chassis_id;
  std::string port;
  bool may_be_switch = true;
  bool by_lldp = true;     // and not by CDP or the like, which a switch may speak as well
  bool port_named = true;  // hosts and adapters' firmware give a MAC address
};

LldpNeighbour parse_neighbour(const Json& interface) {
  const auto all_chassis = named_elements(interface, "chassis", "id");
  if (all_chassis.empty()) return {.may_be_switch = false};
  const auto& [name, chassis] = all_chassis.front();
  const Json& port = first_of(interface, "port");
  const std::string id_type = text_of(first_of(port, "id"), "type");
  LldpNeighbour neighbour{.name = name,
                          .chassis_id = text_of(*chassis, "id"),
                          .port = text_of(port, "id"),
                          .by_lldp = text_of(interface, "via") == "LLDP",
                          .port_named = id_type != "mac"};
  // Some switches give an index or an address, and the port's name as its description.
  const bool is_index =
      id_type == "local" && neighbour.port.find_first_not_of("0123456789") == std::string::npos;
  const std::string description = text_of(port, "descr");
  if ((is_index || !neighbour.port_named) && !description.empty() &&
      description.find(' ') == std::string::npos)
    neighbour.port = description;
  std::set<std::string> enabled;
  for (const Json* capability : elements_of(*chassis, "capability")) {
    if (first_of(*capability, "enabled") == true) enabled.insert(text_of(*capability, "type"));
  }
  neighbour.may_be_switch =
      !neighbour.port.empty() && !(name + neighbour.chassis_id).empty() &&
      (enabled.empty() ? neighbour.port_named : enabled.contains("Bridge") || enabled.contains("Router"));
  return neighbour;
}

// A login's banner may come before it.
Json parse_lldp_json(const TextFile& file) {
  const std::string& text = file.text;
  Scanner scanner(text);
  scanner.skip_past("\"lldp\"");
  const std::size_t start = text.rfind('{', text.size() - scanner.rest().size() - 1);
  const std::size_t end = text.rfind('}');
  if (start == std::string::npos || end == std::string::npos || end < start)
    fail_in(file.name, "its JSON is cut short");
  try {
    return Json::parse(text.begin() + start, text.begin() + end + 1);
  } catch (const Json::parse_error& error) {
    const auto stop = text.begin() + std::min(start + error.byte, end);
    fail_at(file.name, std::count(text.begin(), stop, '\n') + 1, "the JSON is broken or cut short here");
  } catch (const Json::exception&) {
    fail_in(file.name, "its JSON has a number out of range");
  }
}

std::string host_of_file(const std::string& name) {
  std::filesystem::path path = std::filesystem::path(name).filename();
  const auto is_ending = [](const std::string& text) {
    return text == ".json" || text == ".json0" || text == ".txt" || text == ".lldp";
  };
  while (is_ending(lower_case(path.extension().string()))) path = path.stem();
  return path.string();
}

class LldpReader {
 public:
  explicit LldpReader(std::span<const TextFile> files) {
    std::map<std::string, std::string> file_of_host;
    for (const TextFile& file : files) {
      const std::string host = host_of_file(file.name);
      const auto [other, is_new] = file_of_host.emplace(lower_case(host), file.name);
      if (!is_new) fail_in(file.name, "it is named after the same host as " + printable(other->second));
      hosts_.insert(host_key(host));
    }
  }

  void read(const TextFile& file) {
    const Json document = parse_lldp_json(file);
    const std::string host = host_of_file(file.name);
    std::map<std::string, std::vector<LldpNeighbour>> by_interface;
    for (const auto& [name, interface] : named_elements(first_of(document, "lldp"), "interface", "via"))
      by_interface[name].push_back(parse_neighbour(*interface));
    if (by_interface.empty()) doubts_["hosts without a neighbour"].push_back(host);
    for (auto& [interface, neighbours] : by_interface) {
      keep_switches(neighbours);
      if (neighbours.size() == 1) {
        add_cable(file, host, interface, neighbours.front());
      } else {
        doubts_[neighbours.empty() ? "interfaces whose neighbour is no switch"
                                   : "interfaces with several switches as neighbours"]
            .push_back(join({host, interface}, " "));
      }
    }
  }

  Fabric finish(const std::string& source) {
    if (fabric_.cables.empty()) fail_in(source, "no interface has one switch as its LLDP neighbour");
    // Switches that were never named share the factory's name.
    std::map<std::string, std::size_t> uses;
    for (const auto& entry : switches_) ++uses[entry.first.first];
    for (const auto& [key, id] : switches_) {
      if (!key.first.empty() && uses[key.first] > 1) fabric_.nodes[id].name += " (" + key.second + ")";
    }
    for (const auto& [cause, names] : doubts_)
      fabric_.notes.push_back(fmt::format("LLDP gives no place for {}: {}, such as {}.", cause, names.size(),
                                          printable(names.front())));
    return std::move(fabric_);
  }

 private:
  // Hosts that bridge or route say so too, and a switch may pass on the frames of others.
  void keep_switches(std::vector<LldpNeighbour>& neighbours) const {
    std::erase_if(neighbours, [&](const LldpNeighbour& one) {
      return !one.may_be_switch || hosts_.contains(host_key(one.name));
    });
    for (const auto preferred : {&LldpNeighbour::port_named, &LldpNeighbour::by_lldp}) {
      if (std::ranges::any_of(neighbours, preferred))
        std::erase_if(neighbours, [&](const LldpNeighbour& one) { return !(one.*preferred); });
    }
  }

  void add_cable(const TextFile& file, const std::string& host, const std::string& interface,
                 const LldpNeighbour& neighbour) {
    const auto [entry, is_new] =
        switches_.emplace(std::pair(neighbour.name, neighbour.chassis_id), fabric_.nodes.size());
    if (is_new) fabric_.add_switch(0, neighbour.name.empty() ? neighbour.chassis_id : neighbour.name);
    if (switches_.size() > max_fabric_switches || fabric_.nodes.size() >= max_fabric_nodes)
      fail_in(file.name, fmt::format("more than the limit of {} switches or {} nodes", max_fabric_switches,
                                     max_fabric_nodes));
    const PortRef at = fabric_.next_port(entry->second);
    fabric_.connect({.node = fabric_.add_adapter(0, host, interface), .port = 1}, at);
    fabric_.nodes[at.node].ports[at.port].label = neighbour.port;
  }

  Fabric fabric_{.format = FabricFormat::lldp};
  std::set<std::string> hosts_;
  std::map<std::pair<std::string, std::string>, NodeId> switches_;  // by name and chassis ID
  std::map<std::string, std::vector<std::string>> doubts_;
};

}  // namespace

bool is_lldp_line(std::string_view text) {
  Scanner scanner(text);
  scanner.take("{");
  return scanner.take("\"lldp\"") && scanner.take(":");
}

Fabric parse_lldp(std::span<const TextFile> files) {
  LldpReader reader(files);
  for (const TextFile& file : files) reader.read(file);
  return reader.finish(files.front().name + (files.size() > 1 ? " and the other hosts' files" : ""));
}

}  // namespace fabscope
