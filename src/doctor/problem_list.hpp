#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/finding.hpp"
#include "fabscope/core/host_check.hpp"

namespace fabscope {

// Its words name no host and, for a port, not the port either, so that equal ones fold.
struct Problem {
  HostCheck check{};
  std::string seen;
  std::string advice;
  Symptom symptom = Symptom::config;
  bool harmful = true;  // else it is a note
  double measured_gbps = no_figure;
  double expected_gbps = no_figure;

  [[nodiscard]] Finding finding_for(FindingKind kind, std::vector<std::string> subjects) const;
};

// Collects problems. A harmful one becomes a finding for each host, port or rail, so that its id does not
// depend on what else is wrong. Equal notes fold into one line: "cn[003-017]: mlx5_1:1: ... [no-gid]".
class ProblemList {
 public:
  void add(const std::string& host, Problem problem);
  void add(const Endpoint& port, Problem problem, FindingKind kind = FindingKind::port);
  void note(const std::string& host, HostCheck check, std::string text) {
    add(host, {.check = check, .seen = std::move(text), .harmful = false});
  }
  void note(const Endpoint& port, HostCheck check, std::string text) {
    add(port, {.check = check, .seen = std::move(text), .harmful = false});
  }

  // Keeps the findings worst first, and sets the verdict.
  void write_into(Assessment& assessment, bool only_notes = false) const;

 private:
  struct Group {
    FindingKind kind;
    Problem problem;
    std::map<std::string, std::vector<const Endpoint*>> ports_by_host;

    [[nodiscard]] std::vector<std::string> notes() const;
    // The subjects of each finding.
    [[nodiscard]] std::vector<std::vector<std::string>> faulty_parts() const;
  };
  Group& group_for(FindingKind kind, Problem problem);

  std::vector<Group> groups_;
  std::map<std::tuple<FindingKind, bool, std::string, std::string>, std::size_t> places_;
};

// "mlx5_1:1"
std::string short_name(const Endpoint& port);

}  // namespace fabscope
