#include "ingest/text/task_labels.h"

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::ingest {

std::string_view task_label_of(std::string_view line) {
  constexpr size_t kLongest = 8;
  size_t at = 0;
  while (at < line.size() && at < kLongest && line[at] == ' ') ++at;
  const size_t digits = at;
  while (at < line.size() && at < kLongest && is_digit(line[at])) ++at;
  const std::string_view rest = line.substr(at);
  return at > digits && (rest == ":" || rest.starts_with(": ")) ? line.substr(0, at + 2) : std::string_view();
}

std::optional<std::string_view> TaskLabels::strip(std::string_view line, bool (*marks)(std::string_view line)) {
  const std::string_view label = task_label_of(line);
  if (label.empty()) return line;
  const std::string_view rest = line.substr(label.size());
  if (task_.empty() && marks(rest)) task_ = trim(label);
  if (task_.empty() || task_ == trim(label)) return rest;
  others_ = others_ || marks(rest);
  return std::nullopt;
}

std::string TaskLabels::note() const {
  if (!others_) return "";
  return sprint(
      "Several tasks wrote such lines, and only those labelled '{}' were read. To read all, give each task a file of "
      "its own.",
      task_);
}

}  // namespace gpuwhy::ingest
