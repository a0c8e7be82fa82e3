#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::inline base {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

std::string lowercase(std::string_view text);  // ASCII only
std::string as_sentence(std::string text);     // with a full stop
std::string replaced(std::string text, std::string_view part, std::string_view with);
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// What follows the last slash.
std::string_view base_name(std::string_view path);

// The parse_ functions take the whole text or nothing. Infinities and NaN are not numbers here.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text, int base = 10);

// Removes a number from the front of `text`.
std::optional<double> take_number(std::string_view& text, char decimal_point = '.');

}  // namespace gpuwhy::inline base
