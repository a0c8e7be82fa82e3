#include "app/config/setting.h"

#include <algorithm>

#include "app/config/toml.h"
#include "ingest/text/line_reader.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::app {
namespace {

Setting setting_of(const toml::node& node, const std::string& file, std::string_view key) {
  using enum Setting::Kind;
  Setting setting{file, node.source().begin.line, std::string(key), Other};
  if (const auto* table = node.as_table()) {
    setting.kind = Table;
    for (const auto& [name, value] : *table) setting.parts.push_back(setting_of(value, file, name.str()));
    std::ranges::stable_sort(setting.parts, {}, &Setting::line);
  } else if (const auto* list = node.as_array()) {
    setting.kind = List;
    for (const toml::node& item : *list) setting.parts.push_back(setting_of(item, file, key));
  } else if (node.is_string()) {
    setting.kind = Text;
    setting.text = node.as_string()->get();
  } else if (node.is_boolean()) {
    setting.kind = Flag;
    setting.flag = node.as_boolean()->get();
  } else if (const auto number = node.value<double>(); number && std::isfinite(*number)) {
    setting.kind = Number;
    setting.number = *number;
  }
  return setting;
}

}  // namespace

const Setting* Setting::find(std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &Setting::key);
  return found == parts.end() ? nullptr : &*found;
}

Error Setting::mistake(std::string_view problem) const {
  return {sprint("{}, line {}: '{}' {}", file, line, key, problem)};
}

std::string Setting::named_file() const {
  return text.empty() || text.starts_with('/') ? text : file.substr(0, file.rfind('/') + 1) + text;
}

Result<Setting> load_settings(const std::string& path) {
  const std::string file = path.empty() ? os::config_folder() + "/config.toml" : path;
  if (path.empty() && (os::config_folder().empty() || !os::path_exists(file))) return Setting{file};
  const auto text = ingest::read_text_file(file);
  if (!text) return fail(text.error());
  try {
    return setting_of(toml::parse(*text), file, "");
  } catch (const toml::parse_error& problem) {
    return fail("{}, line {}: {}", file, problem.source().begin.line, problem.description());
  }
}

}  // namespace gpuwhy::app
