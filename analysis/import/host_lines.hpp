#pragma once

#include <optional>
#include <set>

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
  bool is_source = false;
  bool of_perftest = false;  // client or server: who begins, whichever way the data flows
};

// `key` is a column_key, such as "servernode".
std::optional<Role> role_labelled(const std::string& key);

struct RolePairs {
  std::vector<PairLine> pairs;
  std::set<std::size_t> line_numbers;  // of the lines that name one end
};

// Empty unless some run has both its ends named so.
RolePairs pairs_by_roles(const std::vector<ProseLine>& prose, std::size_t last_stretch);

}  // namespace fabscope
