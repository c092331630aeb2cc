#include "html.hpp"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::report {

Html::Html(std::string_view text) {
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      markup_ += letter;
    } else {
      markup_ += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
}

Html::Html(double number) : markup_(fmt::format("{:.1f}", number)) {}

Html Html::trusted(std::string markup) {
  Html result;
  result.markup_ = std::move(markup);
  return result;
}

Html Html::filled(std::string_view pattern, const std::vector<Html>& parts) {
  Html result;
  for (const Html& part : parts) {
    const std::size_t slot = pattern.find("{}");
    if (slot == std::string_view::npos)
      throw std::logic_error("more parts than slots in a piece of the report");
    result.markup_.append(pattern.substr(0, slot)).append(part.markup_);
    pattern.remove_prefix(slot + 2);
  }
  result.markup_ += pattern;
  return result;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

std::string Html::with_commas(std::string digits) {
  const std::size_t sign = digits.starts_with('-') ? 1 : 0;
  for (std::size_t end = digits.size(); end > 3 + sign; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  if (rows.empty()) return {};
  Html head;
  for (const std::string& heading : headings) {
    head += heading.starts_with('>') ? html("<th class=n>{}</th>", heading.substr(1))
                                     : html("<th>{}</th>", heading);
  }
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (std::size_t column = 0; column < row.size(); ++column) {
      cells +=
          html(headings.at(column).starts_with('>') ? "<td class=n>{}</td>" : "<td>{}</td>", row[column]);
    }
    body += html("<tr>{}</tr>\n", cells);
  }
  return html("<div class=scroll><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>", head,
              body);
}

Html bullets(const std::vector<std::string>& items) {
  Html list;
  for (const std::string& item : items) list += html("<li>{}</li>\n", item);
  return list.empty() ? list : html("<ul>{}</ul>", list);
}

Html section(std::string_view id, std::string_view title, const Html& body) {
  return body.empty() ? body : html("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, body);
}

Html hint(const Html& text) { return html("<p class=hint>{}</p>", text); }

std::string figure_text(Test test, double value) {
  if (std::isnan(value)) return "–";
  if (!is_latency(test)) return format_gbps(value);
  std::string text = format_microseconds(value);
  return text.ends_with("us") ? text.replace(text.size() - 2, 1, "µ") : text;
}

std::string series_title(Test test, std::uint32_t size_bytes, Memory memory) {
  // Imported results may not say their size.
  return std::string(name_of(test)) + (size_bytes == 0 ? "" : " at " + format_bytes(size_bytes)) +
         memory_words(memory);
}

}  // namespace fabscope::report
