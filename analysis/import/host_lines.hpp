#pragma once

#include <optional>

#include "logs.hpp"

// What the two ways of finding a run's hosts share: on one line, and on a line each.
namespace fabscope {

struct ProseLine {
  Line line;
  Names words;
  std::size_t stretch = 0;  // the tables above it
};

bool is_device(const std::string& word);
bool is_built_like_a_host(const std::string& word);

struct Role {
  std::size_t family = 0;  // labels that go together, as "src" and "dst" do
  bool is_source = false;
  bool of_perftest = false;  // client or server: who begins, whichever way the data flows
};

// `key` is a column_key, such as "servernode".
std::optional<Role> role_labelled(const std::string& key);

struct RoleLine {
  Line line;
  std::size_t stretch = 0;
  Role role;
  std::string host;
};

using RoleLines = std::vector<RoleLine>;

// Only a known label marks a host, so "License server: lic01" names none.
std::optional<RoleLine> role_line_of(const ProseLine& prose);
// The lines of each family that names hosts at both ends.
RoleLines find_role_lines(const std::vector<ProseLine>& prose, std::size_t last_stretch);
// Throws unless each two lines name the two ends of a run.
std::vector<PairLine> pair_off(const RoleLines& lines, std::size_t last_stretch);
// For prose without role lines. Throws if it has both ends' labels, lest its table go to the run before.
void refuse_unread_labels(const std::vector<Line>& stretch, std::size_t family);

}  // namespace fabscope
