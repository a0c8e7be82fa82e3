#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gpuwhy::app {

// A value in the configuration, and where it stands. The TOML library stays behind this, since it is slow to compile.
struct Setting {
  enum class Kind : uint8_t { Table, List, Text, Number, Flag, Other };

  std::string file;
  size_t line = 0;
  std::string key;  // of a list's item, the list's
  Kind kind = Kind::Table;
  std::string text;
  double number = 0;
  bool flag = false;
  std::vector<Setting> parts;  // in the order of the file

  const Setting* find(std::string_view name) const;

  // "FILE, line 3: 'KEY' PROBLEM"
  Error mistake(std::string_view problem) const;

  // The file that its text names. That lies beside the configuration, unless its path is absolute.
  std::string named_file() const;
};

// The whole file, as a table. With no `path`, it is config.toml in the XDG folder, and need not exist.
Result<Setting> load_settings(const std::string& path);

}  // namespace gpuwhy::app
