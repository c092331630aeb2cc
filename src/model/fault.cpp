#include "fabscope/model/fault.hpp"

#include <fmt/core.h>

#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::model {
namespace {

// Takes ",from=TIME", ",for=TIME" and ",test=TEST" off the end. A pair's comma is followed by none of these.
FaultScope take_scope(std::string_view& text) {
  FaultScope scope;
  std::set<std::string> seen;
  while (true) {
    const std::size_t comma = text.rfind(',');
    const std::size_t equals = text.find('=', comma);
    if (equals == std::string_view::npos) return scope;
    const std::string key = lower_case(trim(text.substr(comma + 1, equals - comma - 1)));
    const std::string_view value = trim(text.substr(equals + 1));
    if (key == "from") {
      scope.from_seconds = value == "0" || value == "0s" ? 0 : parse_seconds(value);
    } else if (key == "for") {
      scope.for_seconds = parse_seconds(value);
    } else if (key == "test") {
      scope.test = from_name<Test>(lower_case(value));
      if (!scope.test)
        throw InputError(fmt::format("'{}' is not one of {}", printable(value), all_names<Test>()));
    } else if (key.find('/') == std::string::npos) {
      throw InputError(fmt::format("'{}' is not one of from, for, test", printable(key)));
    } else {
      return scope;
    }
    if (!seen.insert(key).second) throw InputError(fmt::format("{}= is given twice", key));
    text = text.substr(0, comma);
  }
}

}  // namespace

std::string fault_text(const Fault& fault) {
  std::string text(name_of(fault.kind));
  if (!fault.target.empty()) text += '@' + fault.target;
  if (fault.severity) text += fmt::format("={}", *fault.severity);
  if (fault.scope.from_seconds > 0) text += fmt::format(",from={}s", fault.scope.from_seconds);
  if (fault.scope.for_seconds) text += fmt::format(",for={}s", *fault.scope.for_seconds);
  if (fault.scope.test) text += fmt::format(",test={}", name_of(*fault.scope.test));
  return text;
}

Fault parse_fault(std::string_view text) {
  Fault fault{.scope = take_scope(text)};
  if (const std::size_t equals = text.rfind('='); equals != std::string_view::npos) {
    std::string_view amount = trim(text.substr(equals + 1));
    const double whole = amount.ends_with('%') ? 100 : 1;
    if (amount.ends_with('%')) amount.remove_suffix(1);
    fault.severity = parse_number(amount, 0, 1000 * whole) / whole;
    text = text.substr(0, equals);
  }
  if (const std::size_t at = text.find('@'); at != std::string_view::npos) {
    fault.target = trim(text.substr(at + 1));
    if (fault.target.empty()) throw InputError("'@' must be followed by the part that is at fault");
    text = text.substr(0, at);
  }
  const std::optional<FaultKind> kind = from_name<FaultKind>(lower_case(trim(text)));
  if (!kind) throw InputError(fmt::format("'{}' is not one of {}", printable(text), all_names<FaultKind>()));
  fault.kind = *kind;
  return fault;
}

}  // namespace fabscope::model
