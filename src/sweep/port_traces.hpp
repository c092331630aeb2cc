#pragma once

#include <thread>
#include <vector>

#include "fabscope/transport/tracer.hpp"
#include "round_executor.hpp"

namespace fabscope::sweep {

// One port's part in a round of traces.
class PortTraces {
 public:
  PortTraces() = default;
  // Traces each of its connections, on the driver's thread.
  PortTraces(const Round& round, const RunSetup& setup, EndpointId own, PortDriver& driver);

  // Times the routers of the step's outgoing flow for as long as the thread lives. None without a trace.
  [[nodiscard]] std::jthread time_beside(const std::vector<ConnectionWork>& work);
  void append_events(std::vector<Event>& events) const;

 private:
  struct Traced {
    std::size_t connection = 0;  // among the port's own
    EndpointId partner = 0;
    FlowAddress flow;
    FlowTrace trace;
  };

  EndpointId own_ = 0;
  std::vector<Traced> traced_;
};

}  // namespace fabscope::sweep
