#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuwhy::publish {

// Names and values. A value is printable() and never empty.
using Labels = std::vector<std::pair<std::string, std::string>>;

// The labels of one series. Copies share them, since a GPU's hundred series all start with the same ones.
class LabelSet {
 public:
  LabelSet() = default;
  LabelSet(Labels labels);
  LabelSet(std::initializer_list<Labels::value_type> labels) : LabelSet(Labels(labels)) {}

  // These labels and one more. Its value is taken as it is, so it must be a word of ours or a number.
  LabelSet plus(std::string_view name, std::string_view value) const;

  Labels all() const;
  bool has(std::string_view name) const;

  // As in Prometheus's text format: {name="value",...}, or nothing if there are none.
  void append_text(std::string& out) const;

 private:
  struct Shared {
    Labels labels;
    std::string text;  // without the closing brace
  };

  std::shared_ptr<const Shared> shared_;
  Labels own_;
};

}  // namespace gpuwhy::publish
