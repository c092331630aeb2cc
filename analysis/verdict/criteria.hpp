#pragma once

#include <map>

#include "findings.hpp"

namespace fabscope::verdict {

// What the runs owe, clause by clause and port by port, and what they have shown.
class Ledger {
 public:
  explicit Ledger(const Dossier& dossier);

  void add(const Proof& proof);
  void add_breach(const Figure& figure);
  // A clause of the runs as a whole that is unproven.
  void add_gap(const Figure& figure, std::string remedy);

  [[nodiscard]] std::vector<Criterion> criteria() const;
  // By port: it has met all that it owes.
  [[nodiscard]] std::vector<bool> proven_ports() const;
  // A pair for each port that owes a reading in a test, for `sweep --pairs`.
  [[nodiscard]] std::vector<Suspect> pairs_that_would_prove() const;

 private:
  enum class Standing : std::uint8_t { not_owed, open, met };
  using Aspect = std::pair<std::optional<Test>, Direction>;

  struct Key {
    bool on_gpu = false;
    Clause clause{};
    std::string counter;
    auto operator<=>(const Key&) const = default;
  };

  struct Account {
    Figure worst;
    std::optional<Figure> breach;
    std::map<Aspect, std::vector<Standing>> aspects;
    std::vector<std::string> gaps;
  };

  Account& account(const Figure& figure);
  void owe(const Figure& figure, const std::vector<Direction>& directions,
           const std::function<bool(EndpointId)>& owes);
  void owe_the_spec();
  void owe_gpu_memory();
  [[nodiscard]] std::vector<EndpointId> open_ports(const Account& account) const;

  const Dossier& dossier_;
  std::map<Key, Account> accounts_;
};

// The clauses of whole runs: that they finished, their coverage and class of service, and dark adapters.
void judge_runs(const Dossier& dossier, Ledger& ledger);
// The poor readings that no run has cleared, and whether they are more than passing disturbances would give.
std::vector<Doubts> judge_doubts(const Dossier& dossier, Ledger& ledger);

// What is worth knowing and judges nothing, ending with what was not covered.
std::vector<std::string> notes_of(const Dossier& dossier, const Reduction& reduction,
                                  std::vector<std::string> of_checks);

}  // namespace fabscope::verdict
