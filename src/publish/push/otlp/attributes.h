#pragma once

#include <optional>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"

namespace gpuwhy::publish::otlp {

// Writes attributes to one field of a message. What is empty or absent is left out, and text is made valid UTF-8,
// without which a receiver refuses the whole request.
class Attributes {
 public:
  Attributes(protozero::pbf_writer& message, uint32_t field) : message_(message), field_(field) {}

  void text(std::string_view key, std::string_view value) const;
  void texts(std::string_view key, const std::vector<std::string>& values) const;
  void integer(std::string_view key, int64_t value) const;
  void number(std::string_view key, std::optional<double> value) const;

  void describe(const Finding& finding) const;

 private:
  void add(std::string_view key, const std::string& any_value) const;

  protozero::pbf_writer& message_;
  uint32_t field_;
};

// An AnyValue message.
std::string text_value(std::string_view text);

uint64_t nanoseconds_of(Time time);

}  // namespace gpuwhy::publish::otlp
