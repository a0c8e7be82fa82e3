#include "net/url.h"

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::net {
namespace {

bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

std::string decoded(std::string_view text) { return percent_decoded(replaced(std::string(text), "+", " ")); }

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '%' && i + 2 < text.size() && is_hex(text[i + 1]) && is_hex(text[i + 2]);
    plain += escaped ? static_cast<char>(*parse_integer(text.substr(i + 1, 2), 16)) : text[i];
    if (escaped) i += 2;
  }
  return plain;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
    encoded += plain ? std::string(1, c) : sprint("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::map<std::string, std::string> parse_query(std::string_view query) {
  std::map<std::string, std::string> values;
  for (const std::string_view pair : split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (equals > 0) values[decoded(pair.substr(0, equals))] = decoded(pair.substr(std::min(equals + 1, pair.size())));
  }
  return values;
}

std::string url_to_show(std::string_view url) {
  std::string shown(url);
  const size_t host = contains(shown, "://") ? shown.find("://") + 3 : 0;
  // A password may hold / or ?, which shows in a colon that no port follows.
  const std::string_view authority = url.substr(host, url.find_first_of("/?", host) - host);
  const std::string_view after_colon = authority.substr(authority.rfind(':') + 1);
  const bool is_cut_short = contains(authority, ":") && !authority.ends_with(']') && !parse_integer(after_colon);
  const size_t at =
      shown.rfind('@', is_cut_short && !contains(authority, "@") ? std::string::npos : host + authority.size());
  if (at != std::string::npos && at >= host) shown.erase(host, at + 1 - host);
  shown.resize(std::min(shown.find('?'), shown.size()));
  while (shown.ends_with('/')) shown.pop_back();
  return shown;
}

}  // namespace gpuwhy::net
