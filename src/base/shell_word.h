#pragma once

#include <algorithm>
#include <string>

#include "base/text.h"

namespace gpuwhy::inline base {

// An id or address may come from someone's recording, and goes into a command that root will paste.
inline std::string word_to_paste(const std::string& word, const char* otherwise) {
  const auto is_plain = [](char c) { return is_digit(c) || is_letter(c) || c == ':' || c == '.' || c == '-'; };
  return !word.empty() && word.front() != '-' && std::ranges::all_of(word, is_plain) ? word : otherwise;
}

}  // namespace gpuwhy::inline base
