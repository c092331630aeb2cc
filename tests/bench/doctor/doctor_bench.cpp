// CPU time of what happens before a sweep, on generated RoCE hosts: 1,024 by 8 ports.
#include <ctime>

#include "fabscope/doctor/assess.hpp"
#include "unit/inventory/fixtures.hpp"

namespace {

void report_cpu_time(const char* step, const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  fmt::print("{:<40} {:6.1f} ms\n", step, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

}  // namespace

int main() {
  using namespace fabscope;
  const fixtures::Cluster cluster(1024, 8, fixtures::roce_port);
  std::vector<HostFacts> facts;
  for (const std::string& host : cluster.hosts) facts.push_back({.host = host});
  const auto answering = [](bool answer) {
    return [answer](const std::vector<ProbePair>& pairs) { return std::vector<bool>(pairs.size(), answer); };
  };
  Rails rails;
  report_cpu_time("find rails", [&] { rails = cluster.rails(); });
  report_cpu_time("confirm rails, all answer", [&] { confirm_rails(rails, answering(true)); });
  report_cpu_time("confirm rails, none answers", [&] { confirm_rails(rails, answering(false)); });
  report_cpu_time("assess hosts", [&] { assess_hosts(facts, rails, {}); });
}
