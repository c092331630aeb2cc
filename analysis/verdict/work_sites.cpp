// Where a finding's parts stand.
#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "findings.hpp"

namespace fabscope::verdict {
namespace {

class SiteFinder {
 public:
  explicit SiteFinder(const Dossier& dossier)
      : dossier_(dossier), fabric_(dossier.cluster.fabric), plan_(dossier.options.cabling.get()) {
    for (EndpointId id = 0; id < dossier.cluster.ports.size(); ++id)
      ports_[dossier.cluster.ports[id].name()] = id;
    for (NodeId node = 0; fabric_ != nullptr && node < fabric_->nodes.size(); ++node) {
      if (fabric_->is_switch(node)) switches_[fabric_->switch_subject(node)] = node;
    }
    for (std::size_t row = 0; plan_ != nullptr && row < plan_->cables.size(); ++row) {
      const PlannedCable& cable = plan_->cables[row];
      if (!cable.location.empty()) host_locations_.try_emplace(short_host_name(cable.host), cable.location);
    }
  }

  [[nodiscard]] std::vector<WorkSite> sites_of(const Finding& finding) const {
    std::vector<WorkSite> sites;
    for (const std::vector<std::string>& subjects :
         finding.candidates.empty() ? std::vector(1, finding.subjects) : finding.candidates) {
      for (const WorkSite& site : sites_of(finding.kind, subjects)) {
        if (std::ranges::count(sites, site) == 0) sites.push_back(site);
      }
    }
    return sites.empty() ? std::vector<WorkSite>(1) : sites;
  }

 private:
  [[nodiscard]] std::vector<WorkSite> sites_of(FindingKind kind,
                                               const std::vector<std::string>& subjects) const {
    std::vector<WorkSite> sites;
    if (kind == FindingKind::rail || kind == FindingKind::fabric) return sites;
    if (kind == FindingKind::group) return leaves_of(subjects);
    for (const std::string& subject : subjects) {
      sites.push_back(kind == FindingKind::link || kind == FindingKind::network_switch ? switch_site(subject)
                                                                                       : host_site(subject));
    }
    return sites;
  }

  [[nodiscard]] WorkSite switch_site(PortRef at) const {
    const std::vector<FabricPort>& ports = fabric_->nodes[at.node].ports;
    const bool is_real = fabric_->format == FabricFormat::ibnetdiscover && at.port > 0;
    std::string port = at.port < ports.size() ? ports[at.port].label : "";
    if (port.empty() && is_real) port = std::to_string(at.port);
    return {.switch_name = fabric_->describe(at.node),
            .switch_port = port,
            .switch_location = plan_ != nullptr ? plan_->location_of(*fabric_, at) : ""};
  }

  // A switch, "SWITCH:PORT", or a router's address.
  [[nodiscard]] WorkSite switch_site(const std::string& subject) const {
    if (const auto whole = switches_.find(subject); whole != switches_.end())
      return switch_site(PortRef{whole->second, 0});
    const std::size_t colon = subject.rfind(':');
    const auto found = switches_.find(subject.substr(0, colon));
    if (found == switches_.end()) return {.switch_name = subject};
    return switch_site(
        PortRef{found->second, static_cast<std::uint32_t>(std::strtoul(&subject[colon + 1], nullptr, 10))});
  }

  [[nodiscard]] WorkSite host_site(const std::string& subject) const {
    const auto port = ports_.find(subject);
    const std::string host = port == ports_.end() ? subject.substr(0, subject.rfind('/'))
                                                  : dossier_.cluster.ports[port->second].host;
    WorkSite site;
    if (port != ports_.end()) {
      const PortRef at = dossier_.map ? dossier_.map->switch_port(port->second) : PortRef{};
      const PlannedCable* planned =
          plan_ != nullptr ? plan_->find(dossier_.cluster.ports[port->second]) : nullptr;
      if (at.known()) site = switch_site(at);
      if (planned != nullptr && site.switch_port.empty())
        site = {.switch_name = planned->switch_name,
                .switch_port = planned->switch_port,
                .switch_location = planned->switch_location};
      if (planned != nullptr) site.host_location = planned->location;
    }
    site.host = host;
    site.device = subject.substr(std::min(host.size() + 1, subject.size()));
    const auto location = host_locations_.find(short_host_name(host));
    if (site.host_location.empty() && location != host_locations_.end())
      site.host_location = location->second;
    return site;
  }

  // Where the switch is not known, its hosts lead to it.
  [[nodiscard]] std::vector<WorkSite> leaves_of(const std::vector<std::string>& subjects) const {
    std::set<WorkSite> leaves;
    std::vector<std::string> unplaced;
    for (const std::string& subject : subjects) {
      const WorkSite site = host_site(subject);
      if (site.switch_name.empty())
        unplaced.push_back(site.host);
      else
        leaves.insert({.switch_name = site.switch_name, .switch_location = site.switch_location});
    }
    if (!unplaced.empty()) leaves.insert({.host = compress_hostlist(unplaced)});
    return {leaves.begin(), leaves.end()};
  }

  const Dossier& dossier_;
  const Fabric* fabric_;
  const CablingPlan* plan_;
  std::map<std::string, EndpointId> ports_;
  std::map<std::string, NodeId> switches_;
  std::map<std::string, std::string> host_locations_;
};

}  // namespace

void locate(const Dossier& dossier, Entries& entries) {
  if (entries.empty()) return;
  const SiteFinder finder(dossier);
  for (Entry& entry : entries) entry.scope.sites = finder.sites_of(entry.finding);
}

}  // namespace fabscope::verdict
