#include "publish/label_set.h"

#include <algorithm>

namespace gpuwhy::publish {
namespace {

void append_labels(const Labels& labels, char separator, std::string& out) {
  for (const auto& [name, value] : labels) {
    out.append(1, std::exchange(separator, ',')).append(name).append("=\"");
    for (const char c : value) {
      if (c == '\\' || c == '"') out += '\\';
      out += c;
    }
    out += '"';
  }
}

}  // namespace

LabelSet::LabelSet(Labels labels) {
  if (labels.empty()) return;
  std::string text;
  append_labels(labels, '{', text);
  shared_ = std::make_shared<const Shared>(Shared{std::move(labels), std::move(text)});
}

LabelSet LabelSet::plus(std::string_view name, std::string_view value) const {
  LabelSet more = *this;
  more.own_.emplace_back(name, value);
  return more;
}

Labels LabelSet::all() const {
  Labels labels = shared_ ? shared_->labels : Labels();
  labels.insert(labels.end(), own_.begin(), own_.end());
  return labels;
}

bool LabelSet::has(std::string_view name) const {
  const auto is_it = [&](const auto& label) { return label.first == name; };
  return std::ranges::any_of(own_, is_it) || (shared_ && std::ranges::any_of(shared_->labels, is_it));
}

void LabelSet::append_text(std::string& out) const {
  if (shared_) out += shared_->text;
  append_labels(own_, shared_ ? ',' : '{', out);
  if (shared_ || !own_.empty()) out += '}';
}

}  // namespace gpuwhy::publish
