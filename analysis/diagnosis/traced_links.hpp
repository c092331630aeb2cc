#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "field.hpp"

namespace fabscope::diagnosis {

using TracedLink = std::uint32_t;  // one direction of a cable between routers

// The cables that whole traces show. Most routers answer from the port that the probe came in by, and that
// address stands for the cable. Those with unnumbered ports answer from their own, and two of those do.
class TracedLinks {
 public:
  explicit TracedLinks(const TracedFlows& flows);

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  // Empty unless the trace is whole. The first leads to its second router.
  [[nodiscard]] const std::vector<TracedLink>& of(const TracedFlow* path) const { return links_.at(path); }
  // The same cable the other way, if a trace shows it.
  [[nodiscard]] std::optional<TracedLink> opposite(TracedLink link) const;
  [[nodiscard]] Component component(TracedLink link, bool both_ways) const;

 private:
  using Ends = std::array<std::string, 2>;  // sending and receiving

  void pair_addresses(const TracedFlows& flows);

  std::vector<Ends> ends_;
  std::map<Ends, TracedLink> numbers_;
  std::map<const TracedFlow*, std::vector<TracedLink>> links_;
};

}  // namespace fabscope::diagnosis
