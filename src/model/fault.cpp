#include "fabscope/model/fault.hpp"

#include <fmt/core.h>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::model {

Fault parse_fault(std::string_view text) {
  Fault fault;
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
