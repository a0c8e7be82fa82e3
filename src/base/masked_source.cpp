#include "base/masked_source.h"

#include <algorithm>

#include "base/masked_command.h"
#include "base/masking/secret_names.h"
#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

constexpr size_t kLongestSource = 160;  // characters
constexpr size_t kMostSourceBytes = 1024;
constexpr size_t kLongestPlainNumber = 3;  // digits, beside a secret's name

bool is_in_a_name(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

std::string_view take_name(std::string_view& text) {
  const auto name = text.substr(0, std::ranges::find_if_not(text, is_in_a_name) - text.begin());
  text.remove_prefix(name.size());
  return name;
}

// Calls such as login("me", "word") take a secret by its position.
bool mentions_a_secret(std::string_view line) {
  while (!line.empty()) {
    const std::string name = lowercase(take_name(line));
    if (name.empty()) line.remove_prefix(1);
    if (!name.empty() && (secrecy_of(name) != Secrecy::None || contains_any(name, {"login", "connect", "client"})))
      return true;
  }
  return false;
}

// `text` begins with a quote. A string that goes on in the next line is masked to the end of this one.
std::string take_string(std::string_view& text, bool hide) {
  const std::string quote(text.substr(0, text.starts_with(std::string(3, text.front())) ? 3 : 1));
  size_t end = quote.size();
  while (end < text.size() && !text.substr(end).starts_with(quote)) end += text[end] == '\\' ? 2 : 1;
  const bool is_closed = end < text.size();
  const std::string_view inside = text.substr(quote.size(), end - quote.size());
  text.remove_prefix(is_closed ? end + quote.size() : text.size());
  if (!is_closed) return quote + "***";
  return quote + (hide && !inside.empty() ? "***" : masked_text(inside)) + quote;
}

}  // namespace

std::string masked_source(std::string_view line) {
  line = trim(line).substr(0, kMostSourceBytes);
  const bool hide = mentions_a_secret(line);
  std::string shown;
  while (!line.empty() && line.front() != '#') {
    if (line.front() == '"' || line.front() == '\'') {
      shown += take_string(line, hide);
      // With no closing quote, this one may as well end a string that began above.
      if (line.empty() && (shown.ends_with(R"("""***)") || shown.ends_with("'''***"))) return {};
    } else if (const std::string_view name = take_name(line); !name.empty()) {
      shown += hide && is_digit(name.front()) && name.size() > kLongestPlainNumber ? "***" : name;
    } else {
      shown += line.front();
      line.remove_prefix(1);
    }
  }
  return shortened(trim(shown), kLongestSource);
}

}  // namespace gpuwhy::inline base
