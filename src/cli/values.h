#pragma once

#include <string>

#include "base/time.h"

// The values of options. An error says how to write one.
namespace gpuwhy::cli {

Result<Duration> parse_positive_duration(const std::string& text);
Result<int> parse_gpu_count(const std::string& text);
Result<int> parse_pid(const std::string& text);

// "4096", "7e9", "85k", "125M" or "7B", where k is 1,000.
Result<double> parse_amount(const std::string& text);

// For what comes in powers of two, as a context of "64k" does: k is 1,024 and M is 1,048,576.
Result<double> parse_binary_count(const std::string& text);

Result<double> parse_price(const std::string& text);
Result<std::string> parse_name(const std::string& text);
Result<std::string> parse_url(const std::string& text);

}  // namespace gpuwhy::cli
