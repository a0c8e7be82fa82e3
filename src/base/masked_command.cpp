#include "base/masked_command.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

constexpr size_t kLongestCommand = 2048;
constexpr std::string_view kMask = "***";

// By how the name ends: --hf-token and --api_key are secrets, and --max-tokens and --tokenizer are not.
bool names_a_secret(std::string_view name) {
  const std::string lower = lowercase(name);
  for (const std::string_view ending :
       {"token", "key", "secret", "password", "passwd", "passphrase", "credentials", "credential", "-pwd", "_pwd"}) {
    if (lower.ends_with(ending)) return true;
  }
  return false;
}

// Where a secret's value starts in "--key=v", "--env=HF_TOKEN=v", "/x?a=1&token=v" or {"password":"v"}.
std::optional<size_t> secret_value_in(std::string_view word) {
  constexpr size_t kLongestEnding = 16;
  for (size_t at = word.find_first_of("=:"); at != std::string_view::npos; at = word.find_first_of("=:", at + 1)) {
    std::string_view name = word.substr(0, at);
    const bool quoted = name.ends_with('"') || name.ends_with('\'');
    if (quoted) name.remove_suffix(1);
    // A bare colon within a word is that of a host and port, or of a module and function.
    if (word[at] == ':' && !quoted && at + 1 < word.size()) continue;
    if (names_a_secret(name.substr(name.size() - std::min(name.size(), kLongestEnding)))) return at + 1;
  }
  return std::nullopt;
}

// Hugging Face's, OpenAI's and GitHub's, wherever they stand. A script's name has no capitals, or has a dot.
bool looks_like_a_token(std::string_view word) {
  return word.size() >= 32 && (word.starts_with("hf_") || word.starts_with("sk-") || word.starts_with("ghp_")) &&
         !contains_any(word, {".", "/", "="}) && lowercase(word) != word;
}

std::string without_url_password(std::string_view word) {
  const size_t scheme = word.find("://");
  if (scheme == std::string_view::npos) return std::string(word);
  const std::string_view authority = word.substr(scheme + 3, word.find('/', scheme + 3) - scheme - 3);
  const size_t at = authority.rfind('@');
  if (at == std::string_view::npos) return std::string(word);
  return std::string(word.substr(0, scheme + 3)).append(kMask).append(word.substr(scheme + 3 + at));
}

}  // namespace

std::string masked_command(std::string_view cmdline) {
  std::vector<std::string> shown;
  bool after_secret_flag = false;
  for (const std::string_view argument : split(cmdline, '\0')) {
    // Words within an argument too: `sh -c` and renamed processes hold a whole command line in one.
    for (const std::string_view word : split_words(argument)) {
      const auto value = secret_value_in(word);
      const bool starts_argument = word.data() == argument.data();
      if (after_secret_flag && !word.starts_with("--")) {
        shown.emplace_back(kMask);
        after_secret_flag = false;
        if (starts_argument) break;  // the whole argument is the value
      } else if (value) {
        after_secret_flag = *value == word.size() && word.ends_with(':');
        shown.push_back(without_url_password(word.substr(0, *value)).append(after_secret_flag ? "" : kMask));
        if (starts_argument && word.starts_with('-') && !after_secret_flag) break;
      } else {
        shown.push_back(looks_like_a_token(word) ? std::string(kMask) : without_url_password(word));
        after_secret_flag = (names_a_secret(word) && word.starts_with('-')) || word.ends_with("Bearer");
      }
    }
  }
  return shortened(join(shown, " "), kLongestCommand);
}

}  // namespace gpuwhy::inline base
