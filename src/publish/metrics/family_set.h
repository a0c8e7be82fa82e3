#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/entity.h"
#include "publish/families.h"

namespace gpuwhy::publish {

// Gathers points into families, in the order in which those first come.
class FamilySet {
 public:
  // Nothing is added for a missing value. A name that ends in _total is a counter's.
  void add(std::string_view name, std::string_view help, LabelSet labels, std::optional<double> value);
  void add(std::string_view name, Family::Type type, std::string_view help, Point point);

  // Families that are complete, and whose names are not here yet.
  void append(const Families& families) { families_.insert(families_.end(), families.begin(), families.end()); }

  Families take() { return std::move(families_); }

 private:
  Families families_;
  std::map<std::string, size_t, std::less<>> positions_;
};

// `labels`, and those of `more` that have a value, made printable and cut to a length that any store takes.
Labels with(Labels labels, std::initializer_list<std::pair<std::string_view, std::string_view>> more);

// gpu, uuid and host; and mig for an instance.
Labels labels_of(const Entity& gpu);

// Prometheus's text format.
void append_text(const Families& families, std::string& out);

}  // namespace gpuwhy::publish
