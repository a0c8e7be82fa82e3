#include "publish/metrics/family_set.h"

#include <charconv>
#include <cmath>

#include "base/safe_text.h"

namespace gpuwhy::publish {
namespace {

constexpr size_t kLongestLabel = 253;  // a pod's longest name

// Whole numbers as they are, and others without the noise of sums.
void append_number(double value, std::string& out) {
  std::array<char, 32> digits{};
  const bool whole = value == std::round(value) && std::abs(value) < 0x1p62;
  const auto done = whole ? std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value))
                          : std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 14);
  out.append(digits.data(), done.ptr);
}

}  // namespace

void FamilySet::add(std::string_view name, std::string_view help, LabelSet labels, std::optional<double> value) {
  if (value)
    add(name, name.ends_with("_total") ? Family::Type::Counter : Family::Type::Gauge, help,
        {std::move(labels), *value});
}

void FamilySet::add(std::string_view name, Family::Type type, std::string_view help, Point point) {
  auto position = positions_.find(name);
  if (position == positions_.end()) {
    position = positions_.emplace(name, families_.size()).first;
    families_.push_back({std::string(name), type, std::string(help)});
  }
  families_[position->second].points.push_back(std::move(point));
}

Labels with(Labels labels, std::initializer_list<std::pair<std::string_view, std::string_view>> more) {
  labels.reserve(labels.size() + more.size());
  for (const auto& [name, value] : more) {
    if (!value.empty()) labels.emplace_back(name, shortened(value, kLongestLabel));
  }
  return labels;
}

Labels labels_of(const Entity& gpu) {
  return with({}, {{"gpu", gpu.index ? std::to_string(*gpu.index) : ""},
                   {"mig", gpu.instance ? std::to_string(*gpu.instance) : ""},
                   {"uuid", gpu.id},
                   {"host", gpu.host}});
}

void append_text(const Families& families, std::string& out) {
  for (const Family& family : families) {
    out.append("# HELP ").append(family.name).append(" ").append(family.help);
    out.append("\n# TYPE ")
        .append(family.name)
        .append(family.type == Family::Type::Counter ? " counter\n" : " gauge\n");
    for (const Point& point : family.points) {
      out += family.name;
      point.labels.append_text(out);
      out += ' ';
      append_number(point.value, out);
      out += '\n';
    }
  }
}

}  // namespace gpuwhy::publish
