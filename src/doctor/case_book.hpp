#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/finding.hpp"

namespace fabscope {

// Its words name no host and, for a port, not the port either, so that equal ones fold.
struct Complaint {
  std::string seen;
  std::string advice;
  Symptom symptom = Symptom::config;
  bool harmful = true;  // else it is a note
};

// Collects complaints, and folds equal ones into one line: "cn[003-017]: mlx5_1:1: ...".
class CaseBook {
 public:
  void add(const std::string& host, Complaint complaint);
  void add(const Endpoint& port, Complaint complaint, FindingKind kind = FindingKind::port);
  void note(const std::string& host, std::string text) {
    add(host, {.seen = std::move(text), .harmful = false});
  }
  void note(const Endpoint& port, std::string text) {
    add(port, {.seen = std::move(text), .harmful = false});
  }

  // Keeps the findings worst first, and sets the verdict.
  void write_into(Assessment& assessment, bool only_notes = false) const;

 private:
  struct Case {
    FindingKind kind;
    Complaint complaint;
    std::map<std::string, std::vector<const Endpoint*>> ports_by_host;
  };
  Case& case_for(FindingKind kind, Complaint complaint);

  std::vector<Case> cases_;
  std::map<std::tuple<FindingKind, bool, std::string, std::string>, std::size_t> places_;
};

// "mlx5_1:1"
std::string short_name(const Endpoint& port);

}  // namespace fabscope
