#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuwhy::net {

inline bool is_http_url(std::string_view text) { return text.starts_with("http://") || text.starts_with("https://"); }

// For a value in a query.
std::string percent_encoded(std::string_view text);
std::string percent_decoded(std::string_view text);

// What follows the question mark. Of a name that comes twice, the last value counts.
std::map<std::string, std::string> parse_query(std::string_view query);

// For messages: without a user, a password or a query.
std::string url_to_show(std::string_view url);

}  // namespace gpuwhy::net
