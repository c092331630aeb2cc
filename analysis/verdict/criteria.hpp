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
  // Call these last. What the finding breaks, and what its ports could not show, no longer fails the verdict.
  void waive(const Entry& entry);
  // The other ports owe nothing, and nor does the cluster as a whole.
  void narrow_to(const std::vector<bool>& is_judged);
  // A clause of the runs as a whole that is unproven.
  void add_gap(const Figure& figure, std::string remedy);

  [[nodiscard]] std::vector<Criterion> criteria(const Entries& entries) const;
  // By port: it has met all that it owes.
  [[nodiscard]] std::vector<bool> proven_ports() const;
  // A pair for each port that owes a reading in a test, for `sweep --pairs`.
  [[nodiscard]] std::vector<Suspect> pairs_that_would_prove() const;

 private:
  enum class Standing : std::uint8_t { not_owed, open, waived, met };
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
    bool waived = false;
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

// Takes out the findings about hosts that were not to be judged, and drains no host that the job did not
// have.
void keep_to_the_part(const Dossier& dossier, Entries& entries, std::vector<std::string>& notes);
// Gives each finding that a waiver covers its reason.
void apply_waivers(const Dossier& dossier, Entries& entries, std::vector<std::string>& notes);
// By port.
std::vector<bool> judged_ports(const Dossier& dossier);
// Whether the runs were meant for only some of the spec's hosts.
bool is_part_of_the_spec(const Dossier& dossier);

// The clauses of whole runs: that they finished, their coverage and class of service, and dark adapters.
void judge_runs(const Dossier& dossier, Ledger& ledger);
// The poor readings that no run has cleared, and whether they are more than passing disturbances would give.
std::vector<Doubts> judge_doubts(const Dossier& dossier, Ledger& ledger);

// What is worth knowing and judges nothing, ending with what was not covered.
std::vector<std::string> notes_of(const Dossier& dossier, const Reduction& reduction,
                                  std::vector<std::string> of_checks);

}  // namespace fabscope::verdict
