#pragma once

#include "study.hpp"

namespace fabscope::verdict {

// A finding, with what it covers and which clauses it breaks.
struct Entry {
  Finding finding;
  FindingScope scope;
  std::vector<Figure> breaches;
  bool measured = false;      // as opposed to found by a check
  bool self_evident = false;  // the port says so itself
  bool some_pairs = false;
  std::vector<EndpointId> spoilt;  // the ports that it keeps from being good
  std::vector<Component> parts;    // that a detector named
};

using Entries = std::vector<Entry>;

// Puts a cause into words.
Entry entry_of(const Dossier& dossier, const Cause& cause);
// One sentence on what a detector saw.
std::string evidence_of(const Dossier& dossier, const Hypothesis& hypothesis);

// The things to walk to, from each finding's subjects.
void locate(const Dossier& dossier, Entries& entries);

// Adds what the host checks, the cabling plan and the spec's list of hosts found: as evidence where a finding
// already names the subject. Their notes go to `notes`, and what they prove to `proofs`.
void add_checks(const Dossier& dossier, Entries& entries, std::vector<Proof>& proofs,
                std::vector<std::string>& notes);

}  // namespace fabscope::verdict
