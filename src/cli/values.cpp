#include "cli/values.h"

#include <cmath>

#include "base/text.h"
#include "model/stats.h"

namespace gpuwhy::cli {
namespace {

// Each letter of `suffixes` stands for `step` times the one before it.
std::optional<double> parse_scaled(std::string_view text, std::string_view suffixes, double step) {
  const auto number = take_number(text);
  if (!number || *number <= 0 || *number > 1e18 || text.size() > 1) return std::nullopt;
  if (text.empty()) return number;
  const size_t place = suffixes.find(lowercase(text));
  if (place == std::string_view::npos) return std::nullopt;
  return *number * std::pow(step, static_cast<double>(place + 1));
}

}  // namespace

Result<Duration> parse_positive_duration(const std::string& text) {
  auto duration = parse_duration(text);
  if (duration && *duration <= 0s) return fail("it must be longer than zero");
  return duration;
}

Result<int> parse_gpu_count(const std::string& text) {
  const auto count = parse_integer(text);
  if (!count || *count < 1 || *count > 4096) return fail("'{}' is not a number from 1 to 4096", text);
  return static_cast<int>(*count);
}

Result<int> parse_pid(const std::string& text) {
  const auto pid = parse_integer(text);
  if (!pid || *pid < 1 || *pid > INT32_MAX) return fail("'{}' is not a process ID", text);
  return static_cast<int>(*pid);
}

Result<double> parse_amount(const std::string& text) {
  if (const auto amount = parse_scaled(text, "kmbt", 1000)) return *amount;
  return fail("'{}' is not a positive number, such as 4096, 85k, 7B or 7e9", text);
}

Result<double> parse_binary_count(const std::string& text) {
  if (const auto count = parse_scaled(text, "km", 1024)) return *count;
  return fail("'{}' is not a positive number, such as 4096 or 64k", text);
}

Result<double> parse_price(const std::string& text) {
  const auto price = parse_number(text);
  if (!at_least(price, 0) || *price > 1e12)
    return fail("'{}' is not a price; write it as 2.50, with no currency sign", text);
  return *price;
}

Result<std::string> parse_name(const std::string& text) {
  if (text.empty() || text.size() > 80) return fail("a name has 1 to 80 bytes");
  return text;
}

Result<std::string> parse_url(const std::string& text) {
  if (!text.starts_with("http://") && !text.starts_with("https://"))
    return fail("it must begin with http:// or https://");
  return text;
}

}  // namespace gpuwhy::cli
