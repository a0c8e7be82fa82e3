#include "app/config/table_reader.h"

#include <algorithm>
#include <array>

#include "base/units.h"
#include "ingest/text/line_reader.h"

namespace gpuwhy::app {
namespace {

using enum Setting::Kind;

Result<> expect(const Setting& setting, Setting::Kind kind) {
  constexpr std::array kWords{"a table", "a list in brackets", "text in quotes", "a number, with no quotes",
                              "true or false"};
  if (setting.kind == kind) return {};
  return fail(setting.mistake(sprint("must be {}", kWords.at(static_cast<size_t>(kind)))));
}

Result<> each_of(const Setting& whole, Setting::Kind kind, const TableReader::Take& take) {
  for (const Setting& part : whole.parts) {
    if (auto done = expect(part, kind).and_then([&] { return take(part); }); !done) return done;
  }
  return {};
}

template <typename Act>
TableReader::Take always(Act act) {
  return [act](const Setting& setting) {
    act(setting);
    return Result<>();
  };
}

}  // namespace

bool TableReader::any(std::string_view key, const Take& take) {
  known_.emplace_back(key);
  const Setting* setting = table_ != nullptr && table_->kind == Table ? table_->find(key) : nullptr;
  if (setting == nullptr) return false;
  if (const auto taken = take(*setting); !taken && !mistake_) mistake_ = taken.error();
  return true;
}

bool TableReader::of_kind(std::string_view key, Setting::Kind kind, const Take& take) {
  return any(key,
             [&](const Setting& setting) { return expect(setting, kind).and_then([&] { return take(setting); }); });
}

bool TableReader::flag(std::string_view key, bool& target) {
  return of_kind(key, Flag, always([&](const Setting& setting) { target = setting.flag; }));
}

bool TableReader::number(std::string_view key, double& target) {
  return of_kind(key, Number, always([&](const Setting& setting) { target = setting.number; }));
}

bool TableReader::text(std::string_view key, std::string& target) {
  return of_kind(key, Text, always([&](const Setting& setting) { target = setting.text; }));
}

bool TableReader::file(std::string_view key, std::string& target) {
  return of_kind(key, Text, always([&](const Setting& setting) { target = setting.named_file(); }));
}

bool TableReader::secret(std::string_view key, std::string& target) {
  return of_kind(key, Text, [&](const Setting& setting) -> Result<> {
    const auto line = read_secret(setting.named_file());
    if (!line) return fail(setting.mistake("is wrong: " + line.error().message));
    target = *line;
    return {};
  });
}

bool TableReader::duration(std::string_view key, Duration& target, Duration least) {
  return any(key, [&](const Setting& setting) -> Result<> {
    const auto value = parse_duration(setting.kind == Number ? sprint("{}", setting.number) : setting.text);
    if (!value) return fail(setting.mistake("must be a time such as \"30s\""));
    if (*value < least) return fail(setting.mistake("must be a time of at least " + human_duration(to_seconds(least))));
    target = *value;
    return {};
  });
}

bool TableReader::texts(std::string_view key, std::vector<std::string>& target) {
  return of_kind(key, List, [&](const Setting& list) {
    return each_of(list, Text, always([&](const Setting& item) { target.push_back(item.text); }));
  });
}

bool TableReader::pairs(std::string_view key, std::vector<std::pair<std::string, std::string>>& target) {
  return of_kind(key, Table, [&](const Setting& table) {
    return each_of(table, Text, always([&](const Setting& item) { target.emplace_back(item.key, item.text); }));
  });
}

bool TableReader::tables(std::string_view key, const Take& take) {
  return any(key, [&](const Setting& list) -> Result<> {
    if (list.kind != List) return fail(list.mistake(sprint("must be written as [[{}]], with two brackets", key)));
    return each_of(list, Table, take);
  });
}

void TableReader::require(bool holds, std::string_view key, std::string_view problem) {
  if (holds || mistake_ || table_ == nullptr) return;
  const Setting* given = table_->find(key);
  mistake_ = (given != nullptr ? *given : Setting{table_->file, table_->line, std::string(key)}).mistake(problem);
}

Result<> TableReader::finish() const {
  if (table_ == nullptr) return {};
  if (table_->kind != Table) return fail(table_->mistake(sprint("must be a table, as [{}]", table_->key)));
  // A misspelt key comes first, since it is the cause of a missing one.
  for (const Setting& setting : table_->parts) {
    if (std::ranges::count(known_, setting.key) > 0) continue;
    const std::string where = table_->key.empty() ? "" : sprint(" of [{}]", table_->key);
    return fail(setting.mistake(sprint("is not a setting{}; there are {}", where, listed(known_))));
  }
  if (mistake_) return fail(*mistake_);
  return {};
}

Result<std::string> read_secret(const std::string& path) {
  auto text = ingest::read_text_file(path);
  if (!text) return text;
  const std::string_view line = trim(*text);
  if (line.empty() || std::ranges::any_of(line, [](unsigned char c) { return c < ' '; }))
    return fail("{} must hold one line", path);
  return std::string(line);
}

}  // namespace gpuwhy::app
