#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/config/setting.h"
#include "base/text.h"
#include "base/time.h"

namespace gpuwhy::app {

// Reads one table into variables. A key that is left out leaves its variable alone. The first mistake is kept for
// finish(), and any key that was not asked for is one.
class TableReader {
 public:
  using Take = std::function<Result<>(const Setting&)>;

  // `table` may be null, for one that is left out.
  explicit TableReader(const Setting* table) : table_(table) {}

  // These return whether the key is there.
  bool any(std::string_view key, const Take& take);
  bool flag(std::string_view key, bool& target);
  bool number(std::string_view key, double& target);
  bool text(std::string_view key, std::string& target);
  bool file(std::string_view key, std::string& target);    // its path
  bool secret(std::string_view key, std::string& target);  // the one line of the file that it names
  bool duration(std::string_view key, Duration& target, Duration least = 1ms);
  bool texts(std::string_view key, std::vector<std::string>& target);
  bool pairs(std::string_view key, std::vector<std::pair<std::string, std::string>>& target);

  // Each of a list of tables, as [[alert]] makes.
  bool tables(std::string_view key, const Take& take);

  // Text that `parse` turns into a Result.
  template <typename Parse, typename Target>
  bool parsed(std::string_view key, const Parse& parse, Target& target) {
    return of_kind(key, Setting::Kind::Text, [&](const Setting& setting) -> Result<> {
      auto value = parse(setting.text);
      if (!value) return fail(setting.mistake("is wrong: " + value.error().message));
      target = std::move(*value);
      return {};
    });
  }

  template <typename T, typename Target>
  bool choice(std::string_view key, const std::vector<std::pair<std::string, T>>& choices, Target& target) {
    return of_kind(key, Setting::Kind::Text, [&](const Setting& setting) -> Result<> {
      std::vector<std::string> words;
      for (const auto& [word, value] : choices) {
        words.push_back('"' + word + '"');
        if (word != setting.text) continue;
        target = value;
        return {};
      }
      return fail(setting.mistake("must be one of " + join(words, ", ")));
    });
  }

  // A mistake at `key`, or at the table if that is left out, unless `holds`.
  void require(bool holds, std::string_view key, std::string_view problem);

  Result<> finish() const;

 private:
  bool of_kind(std::string_view key, Setting::Kind kind, const Take& take);

  const Setting* table_;
  std::vector<std::string> known_;
  std::optional<Error> mistake_;
};

// A token or the like: one line, with no control characters.
Result<std::string> read_secret(const std::string& path);

}  // namespace gpuwhy::app
