#pragma once

#include <map>
#include <set>
#include <string>

#include "harness.hpp"

namespace fabscope::accuracy {

// Lists a cluster's hosts in another order, under names that sort in yet another.
class Renaming {
 public:
  Renaming(const std::vector<Endpoint>& endpoints, std::uint64_t seed);

  [[nodiscard]] MemoryRun applied_to(MemoryRun run) const;
  [[nodiscard]] AnalysisOptions applied_to(AnalysisOptions options) const;
  [[nodiscard]] Judgement applied_to(Judgement judgement) const;

 private:
  // Of a host or an endpoint; any other name stays.
  [[nodiscard]] std::string new_name(const std::string& name) const;

  std::map<std::string, std::string> host_names_;
  std::vector<Endpoint> endpoints_;
  std::vector<EndpointId> ids_;  // by old id
};

// A line for the verdict, each finding, each criterion and the good hosts, free of order and of sentences.
std::multiset<std::string> substance_of(const Judgement& judgement);

}  // namespace fabscope::accuracy
