// Each rank's peak memory in a sweep of 1,024 hosts by 8 rails. It runs as an MPI job with an even number of
// ranks on the stand-in: they hold the list of all 8,192 ports and run every round among themselves, while
// the model gives rank 0 the whole cluster's results. Its argument is the result file.
#include <fmt/core.h>
#include <sys/resource.h>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/cli/analysis_judge.hpp"
#include "fabscope/model/model.hpp"
#include "sweep/fabric_runner.hpp"
#include "sweep/job.hpp"

namespace fabscope::sweep {
namespace {

constexpr std::uint32_t hosts = 1024;
constexpr std::uint32_t rails = 8;

void print_peak(const char* name) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(stderr, "Peak: {}={:.0f}\n", name, static_cast<double>(usage.ru_maxrss) * 1024e-6);
}

class ModelBesideRanks : public RoundRunner {
 public:
  ModelBesideRanks(RoundRunner& modelled, RoundRunner& ranks, std::size_t real_ports)
      : model_(modelled), ranks_(ranks), real_ports_(real_ports) {}

  void submit(const Round& round) override {
    if (round.phase == Phase::sweep && round.index == hosts - 2) print_peak("sweep");
    model_.submit(round);
    Round real = round;
    real.connections.resize(std::min(real.connections.size(), real_ports_ / 2));
    for (EndpointId index = 0; index < real.connections.size(); ++index) {
      real.connections[index].first = index / rails * 2 * rails + index % rails;
      real.connections[index].second = real.connections[index].first + rails;
    }
    for (Step& step : real.steps)
      std::erase_if(step.flows, [&](const Flow& flow) { return flow.connection >= real.connections.size(); });
    // The model's probes are quicker than those of ranks that share a few cores.
    real.probe_timeout_seconds = 10;
    ranks_.submit(real);
  }
  RoundResult collect() override {
    for (const ConnectionResult& connection : ranks_.collect().connections) {
      if (!connection.outcome.ok())
        throw std::runtime_error("a real connection failed: " + describe(connection.outcome));
    }
    return model_.collect();
  }
  std::vector<CounterSnapshot> read_counters() override {
    ranks_.read_counters();
    return model_.read_counters();
  }
  [[nodiscard]] double elapsed_seconds() const override { return model_.elapsed_seconds(); }

 private:
  RoundRunner& model_;
  RoundRunner& ranks_;
  std::size_t real_ports_;
};

ExitStatus coordinate(OrderQueue& queue, const std::string& path) {
  Settings settings;
  model::FabricModel fabric(
      {.shape = {.hosts = hosts, .rails = rails, .hosts_per_leaf = 32, .oversubscription = 2},
       .faults = {model::parse_fault("port-slow-rx=0.4"), model::parse_fault("port-dead")}},
      settings);
  Cluster cluster(queue);
  cluster.take_inventory(settings, true, {});
  std::vector<Endpoint>& ports = cluster.rails().endpoints;
  const std::size_t real_ports = ports.size();
  for (std::size_t id = real_ports; id < fabric.info().endpoints.size(); ++id) {
    ports.push_back(ports[id % rails]);
    ports.back().host = fabric.info().endpoints[id].host;
    ports.back().rank = -1;
  }
  settings.measure.iterations = 16;
  cluster.configure(settings);
  cluster.start();

  FabricRunner ranks(cluster);
  ModelBesideRanks runner(fabric, ranks, real_ports);
  Campaign campaign(fabric.info(), {.output_path = path, .judge = cli::analysis_judge()});
  const ExitStatus status = campaign.run(runner, {.measuring_over = [] { print_peak("measuring"); }});
  print_peak("verdict");
  return status;
}

}  // namespace
}  // namespace fabscope::sweep

int main(int count, char** arguments) {
  using namespace fabscope::sweep;
  if (count != 2) return 2;
  bool coordinates = false;
  const fabscope::ExitStatus status = run_job(120, [&](OrderQueue& queue) {
    coordinates = true;
    return coordinate(queue, arguments[1]);
  });
  if (!coordinates) print_peak("other");
  return static_cast<int>(status);
}
